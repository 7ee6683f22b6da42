"""A failure at each change to the disk in turn, against storage alone."""

from contextlib import ExitStack
from itertools import count

import polars as pl
import pytest

from tests.storage.journals import START, Crash, FaultyDisk, Numbers, message, plain
from tidegate.connectors.messages import Messages
from tidegate.storage.checkpoints import Checkpoint, Checkpoints
from tidegate.storage.disk import DiskError
from tidegate.storage.entries import Received
from tidegate.storage.folder import StateFolder
from tidegate.storage.history.sealing import remove_segments, seal_next
from tidegate.storage.journal import Journal
from tidegate.storage.replay import rounds

MESSAGES = 5


def insisting(action, *arguments):
    while True:
        try:
            return action(*arguments)
        except DiskError:
            continue


def run(path, acknowledged):
    """Sum the numbers below MESSAGES as a live run would, going on from what is stored."""
    with ExitStack() as stack:
        folder = stack.enter_context(insisting(StateFolder.claim, path))
        journal = stack.enter_context(insisting(Journal, folder, 200))
        assert journal.end >= len(acknowledged)
        checkpoints = Checkpoints(folder)
        saved = checkpoints.load() or Checkpoint(0, {"sum": pl.DataFrame({"sum": [0]})})
        total = saved.parts["sum"].item()
        total += sum(int(r[0].content.messages.payloads[0]) for r in journal.replay(saved.position))
        for number in range(int(journal.resume("a").cursors.get("", -1)) + 1, MESSAGES):
            insisting(journal.append, [message(number)], START)
            acknowledged.append(number)
            total += number
            if number >= 2:
                parts = {"sum": pl.DataFrame({"sum": [total]})}
                insisting(checkpoints.save, Checkpoint(journal.end, parts))
        while insisting(seal_next, folder, journal.sealed, Numbers()):
            pass
        insisting(remove_segments, folder, checkpoints.needed_from())
        return total


@pytest.mark.parametrize("how", [{}, {"more": 2}, {"crash": True}], ids=["once", "thrice", "crash"])
def test_a_failure_at_each_change_loses_nothing_and_repeats_nothing(tmp_path, monkeypatch, how):
    faulty = FaultyDisk(monkeypatch)
    for nth in count(1):
        path, acknowledged = tmp_path / str(nth), []
        faulty.arm(nth, **how)
        try:
            assert run(path, acknowledged) == 10
        except Crash:
            assert "crash" in how
        if not faulty.failed:
            break
        faulty.arm(None)
        assert run(path, acknowledged) == 10, nth
        replayed = [round_[0].content for round_ in rounds(StateFolder.visit(path))]
        assert replayed == [message(number) for number in range(MESSAGES)], nth
        assert pl.read_parquet(path / "history/a/*/*.parquet")["v"].to_list() == [0, 1, 2, 3], nth
        assert not list(path.rglob("*.draft"))
    assert nth > 80


def test_a_really_full_disk_refuses_appends_until_there_is_room(small_disk):
    (small_disk / "ballast").write_bytes(bytes(100_000))
    batch, written = [Received("a", "a", Messages([bytes(5_000)]))], []
    with StateFolder.claim(small_disk / "state") as folder, Journal(folder) as journal:
        with pytest.raises(DiskError, match="No space left"):  # noqa: PT012
            while True:
                written.append(journal.append(batch, START))
        with pytest.raises(DiskError, match="free some space"):
            Checkpoints(folder).save(Checkpoint(1, {"x": pl.DataFrame({"x": range(10_000)})}))
    with StateFolder.claim(folder.path) as folder, Journal(folder) as journal:
        with pytest.raises(DiskError):
            journal.append(batch, START)
        (small_disk / "ballast").unlink()
        written.append(journal.append(batch, START))
        assert plain(journal.replay(0)) == plain(written)
