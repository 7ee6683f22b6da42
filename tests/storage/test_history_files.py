import duckdb
import polars as pl
import pytest

from tests.storage.journals import START, Numbers, message, plain, varied_rounds
from tidegate.connectors.messages import Messages
from tidegate.diagnostics import RunError
from tidegate.plan.windows import DAY, HOUR
from tidegate.project.retention import Retention
from tidegate.storage.entries import Received, Rows
from tidegate.storage.history import sealing
from tidegate.storage.history.layout import Extent
from tidegate.storage.history.retention import remove_expired
from tidegate.storage.journal import Journal
from tidegate.storage.replay import first_kept, rounds


def archived(folder, appends, segment_bytes=1, needed_from=None):
    with Journal(folder, segment_bytes) as journal:
        written = [journal.append(*each) for each in appends]
        while sealing.seal_next(folder, journal.sealed, Numbers()):
            pass
        sealing.remove_segments(folder, journal.end if needed_from is None else needed_from)
    return written


def days(folder, stream):
    return sorted(path.parent.name[-2:] for path in (folder.history / stream).glob("*/*.parquet"))


@pytest.mark.parametrize("seed", range(6))
def test_history_gives_back_the_very_rounds(folder, seed, monkeypatch):
    monkeypatch.setattr(sealing, "_SMALL_ROWS", 20)
    written = archived(folder, varied_rounds(seed, 60), segment_bytes=3_000)
    assert len(list(folder.journal.glob("*.log"))) == 1
    for index in (0, 7, 31):
        assert plain(rounds(folder, written[index][0].position)) == plain(written[index:])
    assert plain(rounds(folder, 0, written[9][0].position)) == plain(written[:9])
    assert {path.name for path in folder.history.iterdir()} == {
        *("a", "B", "%2E.%2F_t", "_rounds", "extent.json")
    }


def test_another_tool_reads_it_with_its_origins(folder):
    batch = Messages([b"1 2", b"x", b"3"], ["r", "s", "t"], [7, 8, 9], partition="p")
    archived(folder, [([message(0)], START), ([Received("a", "a", batch)], START + 5)] * 2)
    query = (
        "SELECT v, _position, _round, epoch_us(_arrived) - ?, _partition, _route, _offset, _raw, "
        f"_skipped FROM '{folder.history}/a/2024-01-01/*.parquet' WHERE _round = 1"
    )
    assert duckdb.execute(query, [START]).fetchall() == [
        (1, 1, 1, 5, "p", "r", 7, b"1 2", None),
        (2, 1, 1, 5, "p", "r", 7, None, None),
        (None, 2, 1, 5, "p", "s", 8, b"x", "bad"),
        (3, 3, 1, 5, "p", "t", 9, b"3", None),
    ]


def test_a_quiet_stream_has_one_file_a_day(folder):
    archived(folder, (([message(hour)], START + hour * HOUR) for hour in range(0, 73, 6)))
    assert days(folder, "a") == days(folder, "_rounds") == ["01", "02", "03"]


def test_sealing_again_after_a_file_has_outgrown_the_small_ones_repeats_nothing(
    folder, monkeypatch
):
    monkeypatch.setattr(sealing, "_SMALL_ROWS", 2)
    archived(folder, (([message(number)], START) for number in range(3)), needed_from=0)
    Extent(sealed=1).save(folder)
    assert sealing.seal_next(folder, 2, Numbers())
    assert pl.read_parquet(folder.history / "a/*/*.parquet")["v"].to_list() == [0, 1]


@pytest.mark.parametrize("harm", ["removed", "truncated", "altered"])
def test_a_replay_notices_a_harmed_file(folder, harm):
    archived(folder, (([message(day)], START + day * DAY) for day in range(4)))
    (path,) = (folder.history / "a" / "2024-01-02").iterdir()
    if harm == "removed":
        path.unlink()
    elif harm == "truncated":
        path.write_bytes(path.read_bytes()[:100])
    else:
        pl.read_parquet(path.read_bytes()).with_columns(_raw=pl.lit(b"9")).write_parquet(path)
    with pytest.raises(RunError, match="is damaged"):
        list(rounds(folder))


def five_days(folder, **keywords):
    table = Rows("t", pl.DataFrame({"v": [1]}))
    appends = (
        ([message(day), message(day, "B"), *[table] * (day < 2)], START + day * DAY + HOUR)
        for day in range(6)
    )
    return archived(folder, appends, **keywords)


def test_nothing_is_removed_unless_retain_says_so(folder):
    written = five_days(folder)
    remove_expired(folder, Retention(), {"t"}, START + 9_999 * DAY)
    assert plain(rounds(folder, 0)) == plain(written)


def test_retain_removes_whole_days_for_each_stream_and_spares_a_table_in_force(folder):
    written = five_days(folder)
    remove_expired(folder, Retention(3 * DAY, {"b": DAY}), {"t"}, START + 5 * DAY + 2 * HOUR)
    assert days(folder, "a") == days(folder, "_rounds") == ["03", "04", "05"]
    assert (days(folder, "B"), days(folder, "t")) == (["05"], ["02"])
    assert plain(rounds(folder)) == plain(written[4:])
    assert first_kept(folder, ["A"]) == written[2][0].position
    assert plain(rounds(folder, streams=["A"])) == plain(round_[:1] for round_ in written[2:])
    with pytest.raises(RunError, match="`retain` has removed"):
        list(rounds(folder, 0))


def test_retain_never_removes_what_recovery_needs(folder):
    written = five_days(folder, needed_from=3)
    remove_expired(folder, Retention(0), (), START + 99 * DAY)
    assert days(folder, "a") == []
    with Journal(folder) as journal:
        assert plain(journal.replay(3)) == plain(written[1:])
