"""One binding's rows as they wait for the engine, and the account of what became of them."""

from collections.abc import Generator
from dataclasses import replace

import numpy as np
import polars as pl

from tidegate.connectors import Reader
from tidegate.engines.embedded import Outcome
from tidegate.project.program import Binding
from tidegate.runtime.arrivals import Arrival, reasons_for
from tidegate.runtime.intake import Intake, Ordering
from tidegate.runtime.ordering import Disorder
from tidegate.runtime.report import Counts
from tidegate.runtime.set_aside import SetAsideRows


class Partition:
    def __init__(self, intake: Intake, set_aside: SetAsideRows) -> None:
        self.intake = intake
        self.binding = intake.binding
        self.counts = Counts()
        self._set_aside = set_aside
        self._arrivals: Generator[Arrival] | None = None
        self._arrival: Arrival | None = None
        self._taken = 0

    def read_from(self, reader: Reader) -> None:
        self._arrivals = self.intake.arrivals(reader)

    def close(self) -> None:
        if self._arrivals is not None:
            self._arrivals.close()

    def pending(self, limit: int) -> pl.DataFrame | None:
        """Return the next rows, reading more if none wait, or None at the end of the input."""
        if self._arrival is None:
            self._arrival = next(self._arrivals, None) if self._arrivals else None
            self._taken = 0
            if self._arrival is None:
                return None
            self.counts.filtered += self._arrival.filtered
            self.counts.duplicate += self._arrival.duplicate
            self.counts.read += self._arrival.filtered + self._arrival.duplicate
        return self._arrival.rows.slice(self._taken, limit)

    def settle(self, count: int, outcome: Outcome | None) -> None:
        """Account for the first `count` pending rows, and for the records refused among them."""
        assert self._arrival is not None
        arrival, first = self._arrival, self._taken
        self._taken += count
        rejected = self._refused_so_far(arrival)
        self.counts.read += count + sum(map(len, rejected))
        self.counts.accepted += count
        if outcome is not None:
            late = outcome.late.get(self.binding.feed)
            if (failures := outcome.rejected.get(self.binding.feed)) is not None:
                records = arrival.records_of(failures.indexes + first)
                rejected.append(reasons_for(records, failures.reasons))
                self.counts.accepted -= len(records)
                late = None if late is None else np.setdiff1d(late, failures.indexes)
            if late is not None and len(late):
                if self.intake.ordering is Ordering.UNTIL_LATE:
                    raise Disorder(self.binding.feed)
                self.counts.late += len(late)
                reasons = _lateness(arrival.rows[late + first], self.binding)
                records = arrival.records_of(late + first)
                self._set_aside.add("late", self.binding, arrival, reasons_for(records, reasons))
        if any(map(len, rejected)):
            self.counts.rejected += sum(map(len, rejected))
            self._set_aside.add(
                "rejected", self.binding, arrival, pl.concat(rejected).sort("record")
            )

    def _refused_so_far(self, arrival: Arrival) -> list[pl.DataFrame]:
        """Release refusals in step with the rows, so that `rejected` is in the input's order."""
        if self._taken == arrival.rows.height:
            self._arrival = None
            return [] if arrival.refused is None else [arrival.refused]
        if arrival.refused is None:
            return []
        passed = pl.col("record") < arrival.records_of(np.array([self._taken]))[0]
        self._arrival = replace(arrival, refused=arrival.refused.filter(~passed))
        return [arrival.refused.filter(passed)]


def _lateness(rows: pl.DataFrame, binding: Binding) -> pl.Series:
    if binding.time_column is None:
        return pl.repeat("its computed time is behind the watermark", rows.height, eager=True)
    time = rows[binding.time_column].dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ")
    return "its time, " + time + ", is behind the watermark"
