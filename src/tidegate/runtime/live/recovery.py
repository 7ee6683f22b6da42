"""Bringing a new core to the end of the journal, with nothing sent twice."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import replace

from tidegate.runtime.live import marks
from tidegate.runtime.live.commit import Committer
from tidegate.runtime.live.state import State
from tidegate.runtime.report import Tally
from tidegate.storage.entries import Entry, Round
from tidegate.storage.replay import first_kept

log = logging.getLogger("tidegate")

_MERGED_POSITIONS = 65_536


def recover(committer: Committer, state: State) -> Iterator[None]:
    """Restore the last checkpoint and replay from there, pausing after each round."""
    core, journal, delivered = committer.core, state.journal, committer.dispatch.position
    journal.replay(delivered)  # This raises if the outbox is ahead of the journal.
    if journal.dropped:
        log.warning("dropped %d bytes of a write that a crash cut short", journal.dropped)
    checkpoint = state.checkpoints.load(at_most=delivered)
    for sentence in state.checkpoints.damaged:
        log.warning("%s; replaying from before it", sentence)
    deployed = journal.last_mark(marks.DEPLOY) or {"program": core.wiring.identity}
    if deployed["program"] != core.wiring.identity:
        yield from _rebuild(committer, state)
    elif checkpoint is None:
        yield from _replay(committer, journal.replay(0))
    elif checkpoint.details["program"] != core.wiring.identity:
        yield from _replay(committer, journal.replay(first_kept(state.folder)))
    else:
        core.restore(checkpoint.parts)
        yield from _replay(committer, journal.replay(checkpoint.position))
    committer.tally = Tally()


def _replay(committer: Committer, rounds: Iterable[Round]) -> Iterator[None]:
    mark = committer.journal.last_mark(marks.RECORDED)
    recorded = mark["through"] if mark else 0
    assert isinstance(recorded, int)
    for round_ in rounds:
        released = committer.core.step(round_)
        committer.release(released, round_)
        if released.end > recorded:
            committer.note_alarms(released)
        yield


def _rebuild(committer: Committer, state: State) -> Iterator[None]:
    """Give a changed program the whole journal. Whatever it would have sent is past."""
    log.info("the program has changed, so its state is rebuilt from the journal")
    for round_ in _merged(
        state.journal.replay(first_kept(state.folder)), committer.dispatch.position
    ):
        released = committer.core.step(round_)
        committer.release(replace(released, requests=None), round_)
        yield
    committer.checkpoint(state.journal.arrived)


def _merged(rounds: Iterable[Round], boundary: int) -> Iterator[Round]:
    """Lay rounds end to end, but never across a position."""
    entries: list[Entry] = []
    for round_ in rounds:
        entries += round_
        end = entries[-1].end
        if end >= boundary or end - entries[0].position >= _MERGED_POSITIONS:
            yield entries
            entries = []
    if entries:
        yield entries
