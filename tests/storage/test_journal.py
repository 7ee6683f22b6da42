import os
import stat
import subprocess
import sys
import threading

import polars as pl
import pytest

from tests.storage.journals import START, Numbers, message, plain, varied_rounds
from tidegate.connectors.live import TAIL_MESSAGES
from tidegate.connectors.messages import Messages
from tidegate.diagnostics import ProgramError, RunError
from tidegate.storage.checkpoints import Checkpoint, Checkpoints
from tidegate.storage.entries import Mark, Received
from tidegate.storage.folder import StateFolder
from tidegate.storage.history.sealing import remove_segments, seal_next
from tidegate.storage.journal import Journal
from tidegate.storage.replay import rounds


def filled(folder, count, segment_bytes=1 << 20):
    with Journal(folder, segment_bytes) as journal:
        return [journal.append([message(number)], START) for number in range(count)]


def segments(folder):
    return sorted(folder.journal.glob("*.log"))


def test_a_new_folder_is_private_ignored_by_git_and_keeps_its_identity(tmp_path):
    with StateFolder.claim(tmp_path / "a" / "b") as first, Journal(first):
        pass
    with StateFolder.claim(first.path) as again, StateFolder.claim(tmp_path / "c") as other:
        assert first.identity == again.identity != other.identity
    assert (first.path / ".gitignore").read_text() == "*\n"
    for path in [first.path, *first.path.rglob("*")]:
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0, path


def test_a_second_process_is_refused_by_name_and_may_still_read(folder):
    code = (
        "import sys, pathlib; from tidegate.storage.folder import StateFolder as F; "
        "path = pathlib.Path(sys.argv[1]); print(F.visit(path).in_use()); F.claim(path)"
    )
    done = subprocess.run([sys.executable, "-c", code, folder.path], capture_output=True, text=True)
    assert done.stdout == "True\n"
    assert f"{folder.path} is in use by process {os.getpid()}" in done.stderr
    folder.close()
    assert not folder.in_use()


def test_a_folder_of_other_files_is_left_alone(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    for path in (tmp_path, tmp_path / "notes.txt"):
        with pytest.raises(ProgramError, match="new or empty folder"):
            StateFolder.claim(path)
    with pytest.raises(ProgramError, match="no state folder"):
        StateFolder.visit(tmp_path)
    assert os.listdir(tmp_path) == ["notes.txt"]  # noqa: PTH208


@pytest.mark.parametrize(
    ("text", "said"), [('{"format": 2}', "has format 2"), ("{", "damaged"), ("[]", "damaged")]
)
def test_a_format_that_cannot_be_read_is_named(folder, text, said):
    folder.close()
    (folder.path / "format.json").write_text(text)
    with pytest.raises(RunError, match=said):
        StateFolder.claim(folder.path)


@pytest.mark.parametrize("seed", range(4))
def test_rounds_come_back_as_they_were_from_any_boundary(folder, seed):
    written = []
    for part in range(3):
        with Journal(folder, 2_000) as journal:
            written += (journal.append(*each) for each in varied_rounds(seed + 9 * part, 12))
    with Journal(folder) as journal:
        for index, round_ in enumerate(written):
            assert plain(journal.replay(round_[0].position)) == plain(written[index:])
        assert list(journal.replay(journal.end)) == []
        with pytest.raises(RunError, match="the run had reached"):
            journal.replay(journal.end + 1)


def test_a_replay_from_the_middle_of_a_round_is_refused(folder):
    with Journal(folder) as journal:
        for number in range(2):
            journal.append([message(number), Mark("tick", {})], START)
        for position in (1, 3):
            with pytest.raises(RunError, match="damaged"):
                list(journal.replay(position))


@pytest.mark.parametrize("filler", [b"", bytes(300)])
def test_a_tail_torn_at_any_byte_is_dropped(folder, filler):
    written = filled(folder, 3)
    (path,) = segments(folder)
    whole = path.read_bytes()
    record = len(whole) // 3
    for size in range(2 * record, len(whole), 3):
        path.write_bytes(whole[:size] + filler)
        assert plain(rounds(folder)) == plain(written[:2])
        with Journal(folder) as journal:
            assert journal.dropped == size + len(filler) - 2 * record
            assert journal.resume("a").cursors == {"": "1"}
            journal.append([message(2)], START)
        assert path.read_bytes() == whole


def test_a_payload_that_holds_a_record_does_not_make_a_torn_tail_look_like_damage(folder, tmp_path):
    with StateFolder.claim(tmp_path / "other") as other:
        filled(other, 2)
    with Journal(folder) as journal:
        journal.append([Received("a", "a", Messages([segments(other)[0].read_bytes()]))], START)
    os.truncate(segments(folder)[0], segments(folder)[0].stat().st_size - 1)
    with Journal(folder) as journal:
        assert journal.end == 0


def test_any_changed_byte_before_the_last_record_is_an_error_that_changes_nothing(folder):
    filled(folder, 3)
    (path,) = segments(folder)
    whole = path.read_bytes()
    for offset in range(2 * len(whole) // 3):
        spoilt = whole[:offset] + bytes([whole[offset] ^ 0x40]) + whole[offset + 1 :]
        path.write_bytes(spoilt)
        with pytest.raises(RunError, match=f"{path.name} is damaged"):
            Journal(folder)
        assert path.read_bytes() == spoilt


@pytest.mark.parametrize("number", [0, 1, -1])
@pytest.mark.parametrize("harm", ["removed", "shortened"])
def test_a_segment_that_is_missing_or_short_is_an_error(folder, number, harm):
    filled(folder, 8, segment_bytes=200)
    path = segments(folder)[number]
    if harm == "removed":
        path.unlink()
    else:
        os.truncate(path, path.stat().st_size - 1)
    with pytest.raises(RunError, match="damaged"), Journal(folder) as journal:  # noqa: PT012
        list(journal.replay(0))
        journal.replay(8)


@pytest.mark.parametrize("resume_file", ["sound", "damaged"])
def test_cursors_tail_and_marks_outlast_the_segments(folder, resume_file):
    with Journal(folder, 200) as journal:
        first = Messages([b"x"], None, [7], partition="p", cursor="c")
        journal.append([Received("b", "b#1", first), Mark("recorded", {"through": 3})], START)
        journal.append([Received("a", "a", Messages([b"x"], ["t"], [0], duplicate=True))], START)
        for number in range(9):
            journal.append([message(number)], START + number)
        while seal_next(folder, journal.sealed, Numbers()):
            remove_segments(folder, journal.end)
    assert len(segments(folder)) == 1
    if resume_file == "damaged":
        (folder.journal / "resume").write_bytes(b"nonsense")
    with Journal(folder) as journal:
        assert (journal.end, journal.arrived) == (12, START + 8)
        assert journal.last_mark("recorded") == {"through": 3}
        assert (journal.resume("b#1").cursors, journal.resume("b#1").tail) == ({"p": "c"}, [first])
        assert journal.resume("a").tail == [message(number).messages for number in range(9)]


def test_the_tail_is_bounded(folder):
    with Journal(folder) as journal:
        for number in range(50):
            batch = Messages([b"x"] * 1_000, None, [number] * 1_000)
            journal.append([Received("a", "a", batch)], START)
        tail = journal.resume("a").tail
    assert (sum(map(len, tail)), tail[-1]) == (TAIL_MESSAGES, batch)


def test_a_reader_sees_all_that_was_appended_while_segments_become_history(folder):
    appended, done = [], threading.Event()

    def write():
        try:
            with Journal(folder, 600) as journal:
                for number in range(120):
                    appended.append(journal.append([message(number)], START))
                    if seal_next(folder, journal.sealed, Numbers()):
                        remove_segments(folder, journal.end)
        finally:
            done.set()

    writer = threading.Thread(target=write)
    writer.start()
    reader = StateFolder.visit(folder.path)
    while not done.is_set():
        before = list(appended)
        assert plain(rounds(reader))[: len(before)] == plain(before)
    writer.join()
    assert len(list(rounds(reader))) == 120


def checkpoint(position):
    return Checkpoint(position, {"steps/x": pl.DataFrame({"n": [position]})}, {"at": position})


def test_the_newest_checkpoint_and_the_one_before_are_kept(folder):
    checkpoints = Checkpoints(folder)
    assert checkpoints.load() is None
    needed = []
    for position in (10, 20, 30):
        checkpoints.save(checkpoint(position))
        needed.append(checkpoints.needed_from())
    assert needed == [0, 10, 20]
    assert checkpoints.load().details == {"at": 30}
    assert checkpoints.load(at_most=29).parts["steps/x"].item() == 20
    assert checkpoints.load(at_most=19) is None


def test_a_checkpoint_with_any_byte_changed_is_read_rightly_or_passed_over(folder):
    for position in (10, 20):
        Checkpoints(folder).save(checkpoint(position))
    path = max(folder.checkpoints.iterdir())
    whole, fell_back = path.read_bytes(), 0
    for offset in range(len(whole)):
        path.write_bytes(whole[:offset] + bytes([whole[offset] ^ 0x41]) + whole[offset + 1 :])
        checkpoints = Checkpoints(folder)
        loaded = checkpoints.load()
        assert loaded.parts["steps/x"].item() == loaded.details["at"] == loaded.position
        assert len(checkpoints.damaged) == (loaded.position == 10)
        fell_back += loaded.position == 10
    assert fell_back > len(whole) / 2


def test_a_damaged_checkpoint_is_not_the_one_that_is_kept(folder):
    checkpoints = Checkpoints(folder)
    for position in (10, 20):
        checkpoints.save(checkpoint(position))
    max(folder.checkpoints.iterdir()).write_bytes(min(folder.checkpoints.iterdir()).read_bytes())
    assert checkpoints.load().position == 10
    checkpoints.save(checkpoint(30))
    assert sorted(int(path.stem) for path in folder.checkpoints.iterdir()) == [10, 30]
