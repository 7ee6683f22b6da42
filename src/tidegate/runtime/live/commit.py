"""The order in which a live run makes things safe."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import replace
from typing import TypeVar

import polars as pl

from tidegate.catalog.built_in import ACTIONS, ALARMS, LATE
from tidegate.columnar.frames import stacked
from tidegate.runtime.deploy.bequest import Bequest
from tidegate.runtime.dispatch import Dispatch
from tidegate.runtime.history.refresher import Refresher
from tidegate.runtime.live import marks
from tidegate.runtime.live.core import Core
from tidegate.runtime.live.state import Forgetful, State
from tidegate.runtime.released import Released
from tidegate.runtime.report import Report, Tally
from tidegate.storage.checkpoints import Checkpoint
from tidegate.storage.disk import DiskError
from tidegate.storage.entries import Content, Received, Round, Rows

log = logging.getLogger("tidegate")
Result = TypeVar("Result")

CHECKPOINT_SECONDS = 30.0
"""The least time between checkpoints, and so about the most work that a restart repeats."""
_IDLE_CHECKPOINT_SECONDS = 3600.0
_CHECKPOINT_SHARE = 0.05


def _give_up(error: DiskError) -> None:
    raise error


class Committer:
    def __init__(
        self,
        core: Core,
        dispatch: Dispatch,
        state: State | None = None,
        *,
        actuate: bool = False,
        wait_for_disk: Callable[[DiskError], None] = _give_up,
        watch: Callable[[Released], None] | None = None,
    ) -> None:
        """`wait_for_disk` returns when a failed write is to be tried again."""
        self.core, self.dispatch, self.state = core, dispatch, state
        self.journal = state.journal if state else Forgetful()
        self.tally = Tally()
        self.bequest = Bequest(core) if state else None
        wiring, folder = core.wiring, state.folder if state else None
        self.refresher = (
            Refresher(wiring.program, wiring.scheduled, folder) if wiring.scheduled else None
        )
        self._actuate, self._wait_for_disk = actuate, wait_for_disk
        self._watch = watch
        self._owed: defaultdict[str, list[pl.DataFrame]] = defaultdict(list)
        """The alarms and the late rows that the journal is yet to get, for history."""
        self._checkpointed = time.monotonic()
        self._interval = CHECKPOINT_SECONDS
        self._has_news = False

    @property
    def owes_alarms(self) -> bool:
        return bool(self._owed)

    def commit(
        self, contents: Sequence[Content], now: int, stored: Iterable[Callable[[], None]] = ()
    ) -> None:
        # 1. Append what has arrived to the journal, and sync.
        round_ = self._surely(self.journal.append, [*contents, *self._recording()], now)
        self._owed.clear()
        # 2. Acknowledge it. From here on, a crash is mended from the journal.
        for acknowledge in stored:
            acknowledge()
        if self.refresher:
            self.refresher.note(round_)
        # 3. Run the steps.
        released = self.core.step(round_)
        # 4. Put the results in the outbox, with the position that they cover.
        # 5. Deliver them, which the outbox's own threads do.
        self.release(released, round_)
        self.note_alarms(released)
        # 6. Now and then, save the steps' state.
        self._has_news |= any(isinstance(content, Received) for content in contents)
        wait = self._interval if self._has_news else _IDLE_CHECKPOINT_SECONDS
        if self.state and time.monotonic() - self._checkpointed >= wait:
            self.checkpoint(now)

    def amend(self, contents: Sequence[Content], released: Released) -> None:
        """Journal an edit, and then commit what it released. A replay must follow."""
        self._surely(self.journal.append, contents, released.arrived)
        self._surely(self.dispatch.amend, released)
        self._surely(self.dispatch.sync)
        if self._watch:
            self._watch(released)
        if (alarms := released.outputs.get(ALARMS)) is not None:
            self.tally.add_alarms(alarms)

    def deploy(self, now: int, started: Container[str] = ()) -> None:
        """Note which program runs from here on, and which of its inputs are yet to connect."""
        gates = (each for feed, each in self.core.gates.items() if feed not in started)
        live = (gate.binding.feed for gate in gates if gate.binding.source.live)
        contents = [marks.deploy(self.core.wiring.identity), *map(marks.disconnected, live)]
        self.commit([*contents, marks.recorded(self.journal.end)], now)

    def report(self, outputs: dict[str, int]) -> Report:
        tally = self.tally
        report = replace(self.core.report, outputs=outputs, failures=tally.failures)
        return replace(report, alarms=tally.alarms, actions=tally.actions)

    def release(self, released: Released, round_: Round) -> None:
        """The outbox passes over a round that it has already."""
        contents = (entry.content for entry in round_)
        actions = stacked(c.rows for c in contents if isinstance(c, Rows) and c.stream == ACTIONS)
        if self._actuate:
            released = replace(released, live=True)
        if self.bequest and released.end > self.dispatch.position:
            released = self.bequest.noting(released)
        self._surely(self.dispatch.take, released, actions)
        if self._watch:
            self._watch(released)
        if actions is not None:
            self.tally.add_actions(actions)

    def note_alarms(self, released: Released) -> None:
        if (alarms := released.outputs.get(ALARMS)) is not None and self.core.wiring.has_alarms:
            self.tally.add_alarms(alarms)
            if self.state:
                self._owed[ALARMS].append(alarms)
        if self.state and released.late:
            self._owed[LATE] += released.late

    def checkpoint(self, now: int) -> None:
        """One that fails costs only a longer replay, so the run goes on."""
        if self.state is None or self.bequest is None:
            return
        started = time.monotonic()
        try:
            if self._owed:
                round_ = self.journal.append(self._recording(), now)
                self._owed.clear()
                self.dispatch.take(self.core.step(round_))
            self.dispatch.sync()
            details = self.bequest.details(self.journal.end, self.journal.arrived)
            self.state.checkpoints.save(Checkpoint(self.journal.end, self.core.snapshot(), details))
            self._has_news = False
        except DiskError as error:
            log.warning("no checkpoint was saved: %s", error.reason)
        self._checkpointed = time.monotonic()
        self._interval = max(CHECKPOINT_SECONDS, (self._checkpointed - started) / _CHECKPOINT_SHARE)

    def _recording(self) -> list[Content]:
        owed = [Rows(stream, pl.concat(frames)) for stream, frames in self._owed.items()]
        return [*owed, marks.recorded(self.journal.end)] if owed else []

    def _surely(self, write: Callable[..., Result], *values: object) -> Result:
        while True:
            try:
                return write(*values)
            except DiskError as error:
                self._wait_for_disk(error)
