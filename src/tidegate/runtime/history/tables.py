"""Computes the tables that a program draws from history, each when it is due."""

import logging
from collections.abc import Collection, Iterable

import polars as pl

from tidegate.columnar.frames import stacked
from tidegate.plan.nodes import Scan
from tidegate.plan.polars_types import no_rows
from tidegate.project.program import Program
from tidegate.project.schedules import schedules_of, sources_of
from tidegate.runtime.history.evaluation import Evaluation, Supply
from tidegate.runtime.history.past import Period

log = logging.getLogger("tidegate")


class ScheduledTables:
    def __init__(self, program: Program, wanted: Collection[str]) -> None:
        self.schedules = {n: each for n, each in schedules_of(program).items() if n in wanted}
        self.sources = {name for each in self.schedules.values() for name in sources_of(each)}
        """The inputs that their queries read."""
        self._zone = program.zone
        self._due: dict[str, int] = {}
        self._rows: dict[str, pl.DataFrame] = {}

    @property
    def next_due(self) -> int | None:
        """None before they are first computed."""
        return min(self._due.values(), default=None)

    def take_due(self, instant: int) -> list[str]:
        due = [name for name in self.schedules if self._due.get(name, instant) <= instant]
        self._due |= {name: self.schedules[name].next_due(instant) for name in due}
        return due

    def compute(self, name: str, instant: int, supply: Supply) -> pl.DataFrame:
        """`supply` must give no row that came after the instant."""
        schedule = self.schedules[name]
        earliest = schedule.earliest(instant)

        def within(scan: Scan, period: Period) -> Iterable[pl.DataFrame]:
            if scan.name in self.schedules:
                return [self._rows[scan.name]] if scan.name in self._rows else []
            lows = (low for low in (earliest, period[0]) if low is not None)
            return supply(scan, (max(lows, default=None), period[1]))

        evaluation = Evaluation(schedule.query, self._zone)
        rows = stacked(evaluation.rows(within))
        if evaluation.failed:
            count, cause = evaluation.failed, evaluation.first_failure
            log.warning(
                "%s: its query failed on %d rows, and left them out: %s", name, count, cause
            )
        if rows is None:
            rows = no_rows(schedule.query.schema)
        self._rows[name] = rows
        return rows
