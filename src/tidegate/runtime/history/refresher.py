"""Keeps the scheduled tables of a live run fresh. Each answer is journalled, as a table's rows."""

import logging
from collections.abc import Collection
from concurrent.futures import Future
from threading import Thread

from tidegate.catalog.built_in import REPLIES
from tidegate.diagnostics import TidegateError
from tidegate.engines.embedded.exchange import from_rows
from tidegate.project.program import Program
from tidegate.runtime.history.past import Past, Recent, StoredPast
from tidegate.runtime.history.programs import Programs, Running
from tidegate.runtime.history.supply import supply_from
from tidegate.runtime.history.tables import ScheduledTables
from tidegate.runtime.services.recorded import Recorded
from tidegate.storage.entries import Content, Round, Rows
from tidegate.storage.folder import StateFolder
from tidegate.storage.programs import program_starts

log = logging.getLogger("tidegate")


class Refresher:
    """With no state folder, it keeps in memory the rows that the queries can still read."""

    def __init__(
        self, program: Program, tables: Collection[str], folder: StateFolder | None
    ) -> None:
        self._program, self._folder = program, folder
        self._tables = ScheduledTables(program, tables)
        self._recent = Recent(Running(program), self._tables.sources)
        self._working: Future[list[Content]] | None = None

    @property
    def next_due(self) -> int | None:
        return None if self._working else self._tables.next_due

    def note(self, round_: Round) -> None:
        if self._folder is None:
            self._recent.add(round_)
            for content in (entry.content for entry in round_):
                if isinstance(content, Rows) and content.stream == REPLIES:
                    self._tables.note(from_rows(content.rows))

    def refreshed(self, now: int, end: int, *, wait: bool) -> list[Content]:
        """Return the tables that are due, as of the journal's `end`.

        Unless it is to `wait`, a thread computes them, and a later call returns them.
        """
        if self._working:
            if not self._working.done():
                return []
            done, self._working = self._working, None
            return done.result()
        if not (due := self._tables.take_due(now)):
            return []
        past = self._past(now, end)
        if wait:
            return self._computed(due, now, past, end)
        working: Future[list[Content]] = Future()
        self._working = working

        def work() -> None:
            try:
                working.set_result(self._computed(due, now, past, end))
            except BaseException as error:
                working.set_exception(error)

        Thread(target=work, name="refresh", daemon=True).start()
        return []

    def _past(self, now: int, end: int) -> Past:
        if self._folder is None:
            self._tables.forget(now)
            return self._recent.past(self._tables.earliest(now))
        running = dict.fromkeys(program_starts(self._folder)[-1:], self._program)
        return StoredPast(self._folder, self._tables.sources, Programs(self._folder, running), end)

    def _computed(self, names: list[str], now: int, past: Past, end: int) -> list[Content]:
        supply = supply_from(past, self._program)
        recorded = Recorded(self._folder, end) if self._folder else None
        contents: list[Content] = []
        for name in names:
            try:
                contents.append(Rows(name, self._tables.compute(name, now, supply, recorded)))
            except TidegateError as error:
                log.warning(
                    "%s: keeping the rows that it had: %s", name, error.diagnostics[0].message
                )
        return contents
