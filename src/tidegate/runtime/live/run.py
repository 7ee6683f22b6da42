"""A live run, from claiming its state to its last checkpoint."""

from __future__ import annotations

import logging
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from tidegate.diagnostics import Diagnostic, RunError
from tidegate.plan.windows import SECOND
from tidegate.project.program import Program
from tidegate.project.project import Project
from tidegate.runtime.clock import Clock, WallClock
from tidegate.runtime.deploy.reload import Reload
from tidegate.runtime.history.archivist import Archivist
from tidegate.runtime.live.assembly import Assembly
from tidegate.runtime.live.commit import Committer
from tidegate.runtime.live.files import Files, with_settled_columns
from tidegate.runtime.live.inlet import Connection, Haul
from tidegate.runtime.live.loop import Loop
from tidegate.runtime.live.pacing import Pacer
from tidegate.runtime.live.reception import Reception
from tidegate.runtime.live.recovery import recover, take_over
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
        self._edit: Callable[[], Project] | None = None
        self._trouble: str | None = None
        self._history_error: str | None = None
        self._also_written = also_written
        self._running = self._stopping = False

    def stop(self) -> None:
        """Have `steps` end cleanly. A signal handler may call it."""
        self._stopping = True

    def deploy(self, load: Callable[[], Project]) -> None:
        """Have the project that `load` gives take over. A signal handler may call it."""
        self._edit = load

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
        parts.open_sources()
        self._clock, driver = parts.clock, parts.driver
        committer = self._open(parts, opened)
        if state := reception.state:
            for _ in recover(parts, committer, state):
                if self._stopping:
                    return
                yield True
            self._archivist = Archivist(state.folder, state.journal, self._clock.now)
            opened.enter_context(self._archivist)
        yield from self._begin(parts, committer)
        self._running = True
        with suppress(GeneratorExit):
            yield from self._simulate(parts, driver) if driver else self._serve(parts, opened)
        assert self._loop is not None
        self._finish(self._loop)
        if reception.inlet.failure:
            raise reception.inlet.failure

    def _open(self, parts: Assembly, opened: ExitStack) -> Committer:
        self._committer = Committer(
            parts.core,
            opened.enter_context(parts.open_dispatch()),
            self._reception.state,
            actuate=parts.project.options.actuate,
            wait_for_disk=self._wait_for_disk,
        )
        return self._committer

    def _begin(self, parts: Assembly, committer: Committer) -> Iterator[bool]:
        """Have a program run from the journal's end on."""
        reception, secrets = self._reception, parts.project.secrets
        self._files = Files(committer.core, parts.program.zone, secrets, self._clock)
        if self._archivist:
            self._archivist.deploy(parts.project, parts.program)
        connected = [each for each in self.health().inputs if each.name in reception.started]
        committer.deploy(self._clock.now(), [each.name for each in connected])
        committer.dispatch.start()
        for contents in self._files.rounds():
            committer.commit(contents, self._clock.now())
            if self._stopping:
                break
            yield True
        self._loop = Loop(committer, self._clock, secrets, real=parts.driver is None)
        connections = (Connection(each.name, each.connected, each.error) for each in connected)
        self._loop.status.note_connections(connections, self._clock.now())
        if not self._stopping:
            reception.start()

    def _serve(self, parts: Assembly, opened: ExitStack) -> Iterator[bool]:
        """Listen, and between turns get ready whatever edit has been asked for."""
        program = opened.enter_context(ExitStack())
        while (loop := self._loop) and self._goes_on(loop):
            turns = self._listen(loop, self._files)
            for busy in turns:
                yield busy
                if self._edit:
                    break
            if edit := self._next_edit(loop):
                for _, busy in zip(edit.prepare(parts, loop.committer), turns, strict=False):
                    self.wake()
                    yield busy
                if (
                    not edit.is_refused
                    and self._goes_on(loop)
                    and self._switch(edit, loop, program)
                ):
                    parts = edit.parts

    def _next_edit(self, loop: Loop) -> Reload | None:
        load, self._edit = self._edit, None
        if load is None or not self._goes_on(loop):
            return None
        self.wake()
        return Reload(load, self._choose_outputs, self._reception, self._also_written)

    def _switch(self, edit: Reload, loop: Loop, program: ExitStack) -> bool:
        """Put an edit in the running program's place, unless it is refused after all."""
        old, parts = loop.committer, edit.parts
        old.dispatch.drain(_LONGEST_TURN)
        self._take_all(loop)
        loop.look_around(self._clock.now())
        old.checkpoint(self._clock.now())
        edit.decide(old)
        if edit.is_refused:
            return False
        old.dispatch.close()
        program.close()
        program.enter_context(parts.project.discreet())
        program.callback(parts.project.close)
        self._reception.exchange(edit.sources)
        committer = self._open(parts, program)
        committer.tally = old.tally
        assert old.state is not None
        deque(
            chain(take_over(edit.deployment, committer, old.state), self._begin(parts, committer)),
            0,
        )
        log.info("the edit is deployed")
        return True

    def _take_all(self, loop: Loop) -> None:
        for _ in self._reception.inlet.hauls:
            loop.turn(self._reception.inlet.take(), final=True)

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

    def _simulate(self, parts: Assembly, simulation: Simulation) -> Iterator[bool]:
        while (loop := self._loop) and self._goes_on(loop) and simulation.advance():
            if edit := self._next_edit(loop):
                deque(edit.prepare(parts, loop.committer), 0)  # It says why it is refused.
            yield loop.turn(self._reception.inlet.take())

    def _goes_on(self, loop: Loop) -> bool:
        return not (self._stopping or self._reception.inlet.failure or loop.committer.core.is_done)

    def _finish(self, loop: Loop) -> None:
        """Take what has arrived, acknowledge it, let outputs catch up, and save the state."""
        self._take_all(loop)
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
