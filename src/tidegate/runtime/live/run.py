"""A live run, from claiming its state to its last checkpoint."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from tidegate.diagnostics import Diagnostic, RunError
from tidegate.plan.windows import SECOND
from tidegate.project.program import Program
from tidegate.project.project import Project
from tidegate.runtime.clock import Clock, WallClock
from tidegate.runtime.history.archivist import Archivist
from tidegate.runtime.live.assembly import Assembly
from tidegate.runtime.live.commit import Committer
from tidegate.runtime.live.files import Files, with_settled_columns
from tidegate.runtime.live.inlet import Haul
from tidegate.runtime.live.loop import Loop
from tidegate.runtime.live.pacing import Pacer
from tidegate.runtime.live.reception import Reception
from tidegate.runtime.live.recovery import recover
from tidegate.runtime.live.status import Health
from tidegate.runtime.outputs import Output
from tidegate.runtime.report import Report
from tidegate.storage.disk import DiskError
from tidegate.storage.entries import Rows

if TYPE_CHECKING:
    from tidegate.connectors.sim.simulation import Simulation

log = logging.getLogger("tidegate")

_LONGEST_TURN = 0.2
_TABLE_POLL_SECONDS = 1.0
_OUTBOX_POLL_SECONDS = 0.1
_DISK_RETRY_SECONDS = 0.5
_DRAIN_SECONDS = 5.0


class LiveRun:
    """Iterate over `steps()` to run. `stop`, `health` and `replace_table` suit any thread."""

    streaming = True

    def __init__(
        self,
        project: Project,
        program: Program,
        outputs: Callable[[Program], Sequence[Output]],
        reception: Reception | None = None,
        *,
        also_written: Path | None = None,
    ) -> None:
        self._project, self._program, self._choose_outputs = project, program, outputs
        self._reception = reception or Reception(project)
        self._clock: Clock = WallClock()
        self._committer: Committer | None = None
        self._loop: Loop | None = None
        self._archivist: Archivist | None = None
        self._trouble: str | None = None
        self._history_error: str | None = None
        self._also_written = also_written
        self._running = self._stopping = False

    def stop(self) -> None:
        """Have `steps` end cleanly. A signal handler may call it."""
        self._stopping = True

    def wake(self) -> None:
        """Have `steps` yield now."""
        self._reception.inlet.wake()

    @property
    def now(self) -> int:
        return self._clock.now()

    def health(self) -> Health:
        health = self._loop.health if self._loop else Health()
        return replace(
            health, trouble=self._trouble, history_error=self._history_error, running=self._running
        )

    def replace_table(self, name: str, rows: pl.DataFrame) -> None:
        assert self._loop is not None
        self._loop.own_rounds.append([Rows(name, rows)])
        self._reception.inlet.wake()

    @property
    def report(self) -> Report:
        if self._committer is None:
            return Report()
        outputs = (each for each in self.health().outputs if each.kind == "output")
        return self._committer.report({each.name: each.delivered for each in outputs})

    def steps(self) -> Generator[bool]:
        """Yield after each turn, and at least five times a second, whether it did anything."""
        with self._project.discreet(), ExitStack() as opened:
            opened.callback(self._project.close)
            opened.callback(self._reception.close)
            try:
                yield from self._run(opened)
            except BrokenPipeError:
                raise
            except OSError as error:
                raise RunError([Diagnostic("io-error", error.strerror or str(error))]) from None
            finally:
                self._running = False

    def _run(self, opened: ExitStack) -> Iterator[bool]:
        project, reception = self._project, self._reception
        program = with_settled_columns(project, self._program)
        outputs = self._choose_outputs(program)
        if not outputs and not program.catalog.rules and program.catalog.requests is None:
            log.info("the program has no output and no rule, so it only keeps history")
        parts = Assembly(project, program, outputs, reception, self._also_written)
        opened.callback(parts.dispatch.close)
        self._clock, driver = parts.clock, parts.driver
        self._committer = committer = Committer(
            parts.core,
            parts.dispatch,
            reception.state,
            actuate=project.options.actuate,
            wait_for_disk=self._wait_for_disk,
        )
        if state := reception.state:
            for _ in recover(committer, state):
                if self._stopping:
                    return
                yield True
        files = Files(committer.core, program.zone, project.secrets, self._clock)
        self._deploy(committer, program, opened)
        committer.dispatch.start()
        for contents in files.rounds():
            committer.commit(contents, self._clock.now())
            if self._stopping:
                break
            yield True
        self._loop = loop = Loop(committer, self._clock, project.secrets, real=driver is None)
        if not self._stopping:
            reception.start()
        self._running = True
        with suppress(GeneratorExit):
            yield from self._simulate(loop, driver) if driver else self._listen(loop, files)
        self._finish(loop)
        if reception.inlet.failure:
            raise reception.inlet.failure

    def _deploy(self, committer: Committer, program: Program, opened: ExitStack) -> None:
        if state := self._reception.state:
            self._archivist = Archivist(state.folder, state.journal, self._clock.now)
            opened.enter_context(self._archivist).deploy(self._project, program)
        committer.deploy(self._clock.now())

    def _listen(self, loop: Loop, files: Files) -> Iterator[bool]:
        reception, dispatch, pacer = self._reception, loop.committer.dispatch, Pacer()
        inlet, has_room = reception.inlet, dispatch.has_room
        polled = measured = time.monotonic()
        while self._goes_on(loop):
            if time.monotonic() - measured >= _OUTBOX_POLL_SECONDS:
                # With a full outbox the inlet fills too, and then sources stop reading.
                has_room, measured = dispatch.has_room, time.monotonic()
            if not (has_room and inlet.haul.contents):
                inlet.wait(min((loop.due() - self._clock.now()) / SECOND, _LONGEST_TURN))
            if has_room and inlet.haul.messages:
                pacer.let_gather(inlet)
            if time.monotonic() - polled >= _TABLE_POLL_SECONDS:
                polled = time.monotonic()
                loop.own_rounds.extend(filter(None, [files.changes()]))
                self._note_history()
            busy = loop.turn(inlet.take() if has_room else Haul(), listening=has_room)
            self._note_trouble(None if has_room else "the outbox is full, so input waits")
            yield busy

    def _simulate(self, loop: Loop, simulation: Simulation) -> Iterator[bool]:
        while self._goes_on(loop) and simulation.advance():
            yield loop.turn(self._reception.inlet.take())

    def _goes_on(self, loop: Loop) -> bool:
        return not (self._stopping or self._reception.inlet.failure or loop.committer.core.is_done)

    def _finish(self, loop: Loop) -> None:
        """Take what has arrived, acknowledge it, let outputs catch up, and save the state."""
        for _ in self._reception.inlet.hauls:
            loop.turn(self._reception.inlet.take(), final=True)
        self._reception.close_sources()
        loop.committer.dispatch.drain(_DRAIN_SECONDS)
        loop.turn(Haul(), listening=False, final=True)
        loop.committer.dispatch.drain(_LONGEST_TURN)
        loop.look_around(self._clock.now())
        loop.committer.checkpoint(self._clock.now())
        fate = "wait for the next run" if self._reception.state else "are lost, as no state is kept"
        for output in loop.health.outputs:
            if output.waiting:
                log.warning("%s: %d not delivered, which %s", output.name, output.waiting, fate)

    def _note_history(self) -> None:
        if self._archivist and (error := self._archivist.error) != self._history_error:
            self._history_error = error
            if error:
                log.warning("history is not being written: %s", error)

    def _wait_for_disk(self, error: DiskError) -> None:
        if self._stopping:
            raise error
        self._note_trouble(error.reason)
        time.sleep(_DISK_RETRY_SECONDS)

    def _note_trouble(self, reason: str | None) -> None:
        if reason != self._trouble:
            self._trouble = reason
            if reason:
                log.error("no input is being acknowledged: %s", reason)
            else:
                log.info("there is room again, and input goes on")
            if self._loop:
                self._loop.status.note_trouble(reason, self._clock.now())
