"""Scheduled tables in a run on files. Each row is joined to a table computed from earlier rows."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import polars as pl

from tidegate.columnar.arrays import integers
from tidegate.diagnostics import mistake
from tidegate.engines.embedded import Feed
from tidegate.engines.embedded.live.engine import LiveEngine
from tidegate.plan.nodes import Plan, Scan
from tidegate.project.program import Binding, Program
from tidegate.project.schedules import with_sources
from tidegate.project.settings.secrets import Secrets
from tidegate.runtime.bounded.loop import Loop
from tidegate.runtime.clock import WallClock
from tidegate.runtime.history.past import Period
from tidegate.runtime.history.tables import ScheduledTables
from tidegate.runtime.live.files import Reading
from tidegate.runtime.live.wiring import is_table
from tidegate.runtime.outputs import scanned
from tidegate.runtime.records.partition import Partition
from tidegate.storage.frame_file import FrameFile


class Refreshes:
    """The files are read once beforehand, so that each refresh can take its part of them."""

    def __init__(self, program: Program, plan: Plan, feeds: Mapping[str, Feed]) -> None:
        read = scanned(plan)
        self.scheduled = ScheduledTables(program, with_sources(program, read))
        self._program = program
        tables = [each for each in program.bindings if is_table(each) and each.stream in read]
        self._tables = {each.stream: each for each in tables}
        for binding in program.bindings:
            if binding in tables or binding.stream in self.scheduled.sources:
                _require_a_file(binding)
        own = {name: Feed(name) for name in self.scheduled.schedules if name in read}
        self.engine = LiveEngine(plan, {**feeds, **own}, {}, tables=self._tables, on_the_clock=())
        self._current: dict[str, pl.DataFrame] = {}
        self._files: dict[str, tuple[FrameFile, list[tuple[int, int]]]] = {}

    def tables_at(self, instant: int) -> dict[str, pl.DataFrame]:
        """Return every table, as the engine loads them all at once."""
        for name, binding in self._tables.items():
            if name not in self._current and binding.source.bound:
                self._current[name] = self._reading(binding).whole()
        for name in self.scheduled.take_due(instant):
            due = self.scheduled.schedules[name].last_due(instant)
            rows = self.scheduled.compute(name, due, partial(self._rows, due))
            if name in self._tables:
                self._current[name] = rows
        self.scheduled.forget(instant)
        return self._current

    def close(self) -> None:
        for file, _ in self._files.values():
            file.close()

    def _rows(self, before: int, scan: Scan, period: Period) -> Iterator[pl.DataFrame]:
        for binding in self._program.bindings:
            if binding.stream == scan.name and binding.source.bound:
                file, reaches = self._set_aside(binding)
                if binding.time_column is None:
                    yield from file
                    continue
                low = period[0] if period[0] is not None else -(2**63)
                within = pl.col(binding.time_column).to_physical().is_between(low, before - 1)
                for index, (first, last) in enumerate(reaches):
                    if last >= low and first < before:
                        yield file[index].filter(within)

    def _set_aside(self, binding: Binding) -> tuple[FrameFile, list[tuple[int, int]]]:
        if binding.feed not in self._files:
            file, reaches = self._files[binding.feed] = FrameFile(), []
            for rows in self._reading(binding).frames():
                file.append(rows)
                if binding.time_column:
                    times = integers(rows[binding.time_column])
                    reaches.append((times.min(), times.max()))
        return self._files[binding.feed]

    def _reading(self, binding: Binding) -> Reading:
        return Reading(binding, self._program.zone, Secrets(), WallClock())


class RefreshingLoop(Loop):
    """Holds back the rows from the time at which a refresh is due, until all before have passed."""

    def __init__(self, refreshes: Refreshes, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._refreshes, exchange = refreshes, refreshes.engine.exchange
        if ask := exchange.answer:
            exchange.answer = lambda calls: refreshes.scheduled.note(ask(calls))

    def close(self) -> None:
        super().close()
        self._refreshes.close()

    def finish(self, *, sound: bool) -> None:
        if self._refreshes.scheduled.next_due is None:
            self._refresh(0)
        super().finish(sound=sound)

    def _advance(self, ready: Mapping[Partition, pl.DataFrame | None]) -> None:
        due = self._refreshes.scheduled.next_due
        allowed, held = {}, []
        for partition, rows in ready.items():
            if rows is not None and (time := partition.binding.time_column):
                times = integers(rows[time])
                is_due = times >= (times[0] if due is None else due)
                if is_due[0]:
                    held.append(int(times[0]))
                    continue
                rows = rows.head(int(is_due.argmax())) if is_due.any() else rows
            allowed[partition] = rows
        if allowed:
            super()._advance(allowed)
        else:
            self._refresh(min(held))

    def _refresh(self, instant: int) -> None:
        self._deliver(self._refreshes.engine.load_tables(self._refreshes.tables_at(instant)))


def _require_a_file(binding: Binding) -> None:
    name, source = binding.stream, binding.source
    if binding.fed or (source.bound and source.reader.is_pipe):
        message = f"a table that is computed from history needs to read `{name}` twice"
        raise mistake("unsupported", message, hint="save it to a file first")
    if is_table(binding) and binding.feed != name:
        message = f"beside a table that is computed from history, `{name}` takes only one URL"
        raise mistake("unsupported", message, hint="name its files with one pattern")
