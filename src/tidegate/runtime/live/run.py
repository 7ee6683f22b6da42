"""What a live run is to its callers, on any engine."""

from __future__ import annotations

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from tidegate.diagnostics import TidegateError, UserCodeError, io_errors
from tidegate.project.program import Program
from tidegate.project.project import Project
from tidegate.runtime.clock import Clock, WallClock
from tidegate.runtime.live.reception import Reception
from tidegate.runtime.live.status import Health
from tidegate.runtime.outputs import Output
from tidegate.runtime.report import Report

log = logging.getLogger("tidegate")

_WAY_OUT = (
    "the input is in the journal, so a restart will fail on it too; "
    "make the code handle it and start again, and the run goes on with nothing lost"
)


class LiveRun(ABC):
    """Iterate over `steps()` to run. `stop` and `health` suit any thread."""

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
        self._also_written = also_written
        self._trouble: str | None = None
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

    @abstractmethod
    def deploy(self, load: Callable[[], Project]) -> object:
        """Have the project that `load` gives take over. A signal handler may call it."""

    @abstractmethod
    def health(self) -> Health: ...

    @property
    @abstractmethod
    def report(self) -> Report: ...

    def steps(self) -> Generator[bool]:
        """Yield after each turn, and at least five times a second, whether it did anything."""
        with io_errors(), ExitStack() as opened:
            opened.callback(self._project.close)
            opened.callback(self._reception.close)
            try:
                yield from self._run(opened)
            except TidegateError as error:
                if isinstance(error, UserCodeError) and self._reception.state:
                    error.diagnostics = tuple(replace(d, hint=_WAY_OUT) for d in error.diagnostics)
                with self._project.discreet():  # An edit may have brought other secrets.
                    raise
            finally:
                self._running = False

    @abstractmethod
    def _run(self, opened: ExitStack) -> Iterator[bool]: ...

    def _note_trouble(self, reason: str | None) -> None:
        if reason != self._trouble:
            self._trouble = reason
            if reason:
                log.error("no input is being acknowledged: %s", reason)
            else:
                log.info("there is room again, and input goes on")
