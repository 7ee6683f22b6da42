"""The account of what became of one binding's records."""

from dataclasses import replace

import numpy as np
import polars as pl

from tidegate.engines.embedded import Outcome
from tidegate.project.program import Binding
from tidegate.runtime.records.arrivals import Arrival, reasons_for
from tidegate.runtime.records.set_aside import SetAsideRows
from tidegate.runtime.report import Counts


class Account:
    def __init__(self, binding: Binding, set_aside: SetAsideRows) -> None:
        self.binding = binding
        self.counts = Counts()
        self._set_aside = set_aside
        self._arrival: Arrival | None = None
        self._taken = 0

    def open(self, arrival: Arrival) -> None:
        """Take the next records, whose rows are then pending until they are settled."""
        self._arrival, self._taken = arrival, 0
        self.counts.filtered += arrival.filtered
        self.counts.duplicate += arrival.duplicate
        self.counts.read += arrival.filtered + arrival.duplicate

    def settle(self, count: int, outcome: Outcome | None, feed: str | None = None) -> None:
        """Account for the first `count` pending rows, and for the records refused among them.

        `feed` is the name under which the engine was given them, if it is not the binding's.
        """
        feed = feed or self.binding.feed
        assert self._arrival is not None
        arrival, first = self._arrival, self._taken
        self._taken += count
        rejected = self._refused_so_far(arrival)
        self.counts.read += count + sum(map(len, rejected))
        self.counts.accepted += count
        if outcome is not None:
            late = outcome.late.get(feed)
            if (failures := outcome.rejected.get(feed)) is not None:
                records = arrival.records_of(failures.indexes + first)
                rejected.append(reasons_for(records, failures.reasons))
                self.counts.accepted -= len(records)
                late = None if late is None else np.setdiff1d(late, failures.indexes)
            if late is not None and len(late):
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
