"""Keeps history up to date, on a thread of its own."""

import math
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Self

from tidegate.diagnostics import TidegateError
from tidegate.project.program import Program
from tidegate.project.project import Project
from tidegate.runtime.history.description import describe
from tidegate.runtime.history.programs import Programs
from tidegate.storage.checkpoints import Checkpoints
from tidegate.storage.disk import DiskError
from tidegate.storage.folder import StateFolder
from tidegate.storage.history.retention import remove_expired
from tidegate.storage.history.sealing import remove_segments, seal_next
from tidegate.storage.journal import Journal
from tidegate.storage.programs import keep_program

_LAST_SECONDS = 3.0
_LOOK_EVERY = 1.0
_TIDY_EVERY = 30.0
"""The seconds between tries after a failure, and between looks for what can be removed."""


class _Closed(Exception):  # noqa: N818
    """The run is stopping. The next one will seal the segment in hand."""


class Archivist:
    def __init__(self, folder: StateFolder, journal: Journal, clock: Callable[[], int]) -> None:
        self._folder, self._journal, self._clock = folder, journal, clock
        self._running: tuple[int, Program] | None = None
        self._deadline = math.inf
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._work, name="history", daemon=True)
        self.error: str | None = None
        """Why the last attempt failed."""

    def deploy(self, project: Project, program: Program) -> None:
        """Note the program under which the next rounds are appended."""
        start = keep_program(self._folder, self._journal.end, describe(project, program))
        is_first, self._running = self._running is None, (start, program)
        if is_first:
            self._thread.start()

    def close(self) -> None:
        self._deadline = 0.0
        self._closing.set()
        if self._thread.is_alive():
            self._thread.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        """After a clean stop, history is given a few seconds to take all the rounds."""
        self.close()
        if kind is None and self._running:
            self._deadline = time.monotonic() + _LAST_SECONDS
            with suppress(DiskError, _Closed):
                self._journal.seal()
                self._attempt(self._journal.sealed)

    def _work(self) -> None:
        sealed, due = -1, 0.0
        with suppress(_Closed):
            while not self._closing.is_set():
                if self._journal.sealed != sealed or time.monotonic() >= due:
                    sealed = self._journal.sealed
                    self._attempt(sealed)
                    due = time.monotonic() + _TIDY_EVERY
                self._closing.wait(_LOOK_EVERY)

    def _attempt(self, sealed: int) -> None:
        try:
            self._archive(sealed)
        except _Closed:
            raise
        except TidegateError as error:
            self.error = error.diagnostics[0].message
        except Exception as error:  # The segments stay, so the run loses nothing by going on.
            self.error = f"cannot write history: {error!r}"
        else:
            self.error = None

    def _archive(self, sealed: int) -> None:
        """Removing comes first, since a full disk needs its room."""
        assert self._running is not None
        start, program = self._running
        programs = Programs(self._folder, {start: program})
        inputs = program.catalog.inputs
        tables = {name.casefold() for name in inputs if inputs[name].declaration.kind == "table"}
        more = True
        while more:
            remove_segments(self._folder, min(sealed, Checkpoints(self._folder).needed_from()))
            remove_expired(self._folder, program.retention, tables, self._clock())
            more = seal_next(self._folder, sealed, programs, self._pause)

    def _pause(self) -> None:
        if time.monotonic() > self._deadline:
            raise _Closed
        if not self._closing.is_set():
            # Otherwise the loop would wait for the interpreter's lock at each of its own calls.
            time.sleep(0)
