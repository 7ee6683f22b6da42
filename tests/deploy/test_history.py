"""How much history an edit reads, and what it does when there is too little."""

import logging
from contextlib import closing
from dataclasses import replace
from itertools import pairwise

import pytest

from tests.deploy.bench import Bench, messages
from tests.deploy.programs import LIMITS, files_of
from tidegate.plan.windows import DAY, MINUTE
from tidegate.project.retention import Retention
from tidegate.runtime.deploy import rebuild
from tidegate.runtime.deploy.landmarks import Landmark, with_landmark
from tidegate.runtime.history.programs import Programs
from tidegate.storage.checkpoints import Checkpoints
from tidegate.storage.history.retention import remove_expired
from tidegate.storage.history.sealing import remove_segments, seal_next

HOUR = 3600


@pytest.fixture
def bench(tmp_path, topics):
    (tmp_path / "limits.csv").write_text(LIMITS)
    with closing(Bench(tmp_path)) as opened:
        yield opened


@pytest.fixture
def starts(monkeypatch):
    """The positions from which rebuilds have read."""
    found, plain = [], rebuild.Rebuild._history
    monkeypatch.setattr(rebuild.Rebuild, "_history", lambda r, at: found.append(at) or plain(r, at))
    return found


def play(bench, seconds, *, checkpoints=False):
    for second in seconds:
        reading = {"ts": second, "k": "ab"[second % 2], "v": 1 + second % 9, "w": second % 7}
        other = {"ts": second, "id": "a", "x": second, "y": 1}
        bench.at(second, messages("r", reading), messages("q", other))
        if checkpoints:
            bench.checkpoint()


def test_only_what_is_new_reads_history_and_a_window_reads_little(bench, starts):
    bench.deploy(**files_of({"running": 2, "totals": 2, "tops": 2, "xs": 2, "ys": 2}))
    play(bench, range(1, 12 * HOUR, HOUR + 1), checkpoints=True)
    play(bench, range(12 * HOUR, 12 * HOUR + 90, 17))
    end, second = bench.state.journal.end, 12 * HOUR + 90
    for chosen, reads in [
        ({"running": 2, "totals": 3, "xs": 2}, "nothing"),  # Shared steps lose some columns.
        ({"running": 2, "totals": 3, "xs": 2, "tops": 2, "ys": 2, "staged": 2}, "the end"),
        ({"running": 3, "staged": 2}, "all"),
    ]:
        starts.clear()
        bench.checkpoint()
        bench.deploy(**files_of(chosen))
        assert [s > end / 2 for s in starts] == {"nothing": [], "the end": [True], "all": [False]}[
            reads
        ]
        play(bench, range(second, second := second + 170, 17))
        assert bench.given == bench.expected
        assert len(bench.given) >= len(chosen)


@pytest.mark.parametrize(("old", "new"), [("2 min", "5 s"), ("5 s", "2 min")])
def test_a_new_delay_loses_no_window_and_repeats_none(bench, old, new):
    def ends(delay, seconds):
        files = files_of({"totals": 0})
        bench.deploy(**files | {"sql": files["sql"].replace("'5 s'", f"'{delay}'")})
        play(bench, seconds)
        bench.checkpoint()
        return [row["window_end"].minute for row in bench.given["totals_out"]]

    assert ends(old, range(0, 400, 20)) + ends(new, range(400, 740, 20)) == list(
        range(1, 12 if new == "5 s" else 11)
    )


def test_a_table_that_history_lacks_is_taken_as_it_is_now(bench):
    bench.deploy(**files_of({"plain": 2}))
    play(bench, range(0, 100, 9))
    bench.checkpoint()
    bench.deploy(**files_of({"plain": 2, "sites": 3, "over": 0}))
    assert bench.given == {}
    play(bench, range(100, 200, 9))
    assert bench.given == bench.expected
    assert len(bench.given["sites_out"]) == 1


@pytest.mark.parametrize("stops_cleanly", [True, False])
@pytest.mark.parametrize("as_a_feed", [True, False])
def test_a_new_input_does_not_bring_the_past_out_again(bench, stops_cleanly, as_a_feed):
    def files(source, *urls):
        sql = f"""CREATE STREAM r (ts TIMESTAMP); CREATE STREAM n (ts TIMESTAMP);
            SELECT window_end FROM TUMBLE(({source}), ts, INTERVAL '1' MINUTE)
            GROUP BY window_start, window_end;"""
        toml = "".join(f'[[inputs.{name}]]\nurl = "fake://{n}"\n' for n, name in enumerate(urls))
        return {"sql": sql, "toml": toml}

    def minutes(seconds):
        for second in seconds:
            for feed, gate in bench.committer.core.gates.items():
                batch = replace(messages(gate.binding.stream, {"ts": second}), feed=feed)
                bench.at(second, batch)
        (rows,) = bench.given.values()
        return [row["window_end"].minute for row in rows]

    bench.deploy(**files("SELECT * FROM r", "r"))
    assert minutes(range(0, 260, 50)) == [1, 2, 3, 4]
    if stops_cleanly:
        bench.checkpoint()
    if as_a_feed:
        bench.deploy(**files("SELECT * FROM r", "r", "r"))
    else:
        bench.deploy(**files("SELECT * FROM r UNION ALL SELECT * FROM n", "r", "n"))
    assert minutes(range(300, 410, 50)) == [5, 6]


def test_a_deploy_names_what_needs_more_than_is_kept(bench, caplog):
    bench.deploy(**files_of({"totals": 2, "Hot": 2}))
    play(bench, range(1, 72 * HOUR, 6 * HOUR + 1), checkpoints=True)
    folder, sealed = bench.state.folder, bench.state.journal.sealed
    while seal_next(folder, sealed, Programs(folder), lambda: None):
        pass
    remove_segments(folder, min(sealed, Checkpoints(folder).needed_from()))
    remove_expired(folder, Retention(DAY), {"limits"}, bench.clock.now())
    with caplog.at_level(logging.WARNING, "tidegate"):
        bench.deploy(**files_of({"totals": 2, "Hot": 2, "hops": 2, "running": 2, "Dead": 2}))
    (warning,) = (line for line in caplog.messages if "retain" in line)
    assert "`r` only since 2024-01-02" in warning
    assert set(warning.partition("needed by ")[2].split(", ")) == {"running_s", "Dead"}
    play(bench, [72 * HOUR, 72 * HOUR + 10])
    assert [row["ts"].day for row in bench.given["running_out"]] == [3, 4]


def test_a_deploy_says_if_it_cannot_read_the_past(bench, caplog):
    files = files_of({"Hot": 2})
    bench.deploy(**files)
    play(bench, range(3))
    bench.deploy(sql=files["sql"].replace("k STRING, v", "k STRING, unit STRING NOT NULL, v"))
    assert "3 of the 3 past rows of `r` are now rejected" in caplog.messages


def test_landmarks_stay_few_and_near():
    known = []
    for step in range(20_000):
        known = with_landmark(known, Landmark(step, step * 10 * MINUTE, {}))
    ages = [19_999 - each.position for each in known]
    assert len(ages) < 50
    assert all(older <= 1.5 * newer + 2 for older, newer in pairwise(ages))
