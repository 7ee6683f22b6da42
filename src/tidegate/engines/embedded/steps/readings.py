"""Gives each reading the one before it, even from an earlier window."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from tidegate.engines.embedded.accumulator import Measure
from tidegate.engines.embedded.arrays import Ints, integers, offsets, ranges
from tidegate.engines.embedded.groups import group_rows, key_frame
from tidegate.engines.embedded.state import KeyedStore
from tidegate.engines.embedded.state.timers import DUE
from tidegate.engines.embedded.steps.base import Step
from tidegate.functions.aggregates.forms import Whole


class Readings:
    """Keeps each key's last reading for one measure, whose arguments are a value and its time."""

    def __init__(self, step: Step, measure: Measure, keys: Sequence[str]) -> None:
        assert isinstance(measure.form, Whole)
        self._measure, self._keys, self._follow = measure, keys, measure.form.follow
        self._last = step.keeps(f"last reading of {measure.name}", KeyedStore())

    def with_previous(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Add the columns that the measure reads, for rows whose first window has closed."""
        value, time = self._measure.column("0"), self._measure.column("1")
        present = np.flatnonzero(rows[value].is_not_null() & rows[time].is_not_null())
        by_time = np.lexsort((integers(rows[time][present]), integers(rows[DUE])[present]))
        present = present[by_time]
        groups = group_rows(key_frame(rows, self._keys)[present])
        present = present[groups.order]
        fresh = pl.DataFrame({"value": rows[value], "time": rows[time].to_physical()})[present]

        slots, new = self._last.insert(groups.keys)
        counts = groups.counts + ~new
        sources = np.empty(counts.sum(), np.int64)
        sources[ranges(offsets(counts) + ~new, groups.counts)] = np.arange(fresh.height)
        sources[offsets(counts)[~new]] = fresh.height + np.arange((~new).sum())
        if not new.all():
            fresh = pl.concat([fresh, self._last.values.read(slots[~new])], how="diagonal")
        readings = fresh[sources].with_columns(
            key=pl.Series(np.repeat(slots, counts)), source=pl.Series(sources)
        )
        readings = self._linked(_without_stale(readings), len(present))
        last = np.flatnonzero(np.diff(integers(readings["key"]), append=-1))
        self._last.values.write(slots, readings[last].drop("key", "source"))
        return self._attached(rows, readings, present)

    def _linked(self, readings: pl.DataFrame, fresh_count: int) -> pl.DataFrame:
        continues = pl.col("key") == pl.col("key").shift()
        readings = readings.with_columns(
            previous_value=pl.when(continues).then(pl.col("value").shift()),
            previous_time=pl.when(continues).then(pl.col("time").shift()),
        )
        if self._follow is None:
            return readings
        return self._follow(readings, integers(readings["source"]) < fresh_count)

    def _attached(self, rows: pl.DataFrame, readings: pl.DataFrame, present: Ints) -> pl.DataFrame:
        sources = integers(readings["source"])
        own = np.flatnonzero(sources < len(present))
        of_rows = np.full(rows.height, readings.height)
        of_rows[present[sources[own]]] = own
        added = readings.drop("key", "source")
        added = pl.concat([added, added.clear(1)], rechunk=True)[of_rows]
        return rows.hstack([column.alias(self._measure.column(column.name)) for column in added])


def _without_stale(readings: pl.DataFrame) -> pl.DataFrame:
    """Drop readings older than one that a closed window has already counted."""
    falls = np.diff(integers(readings["time"])) < 0
    if not (falls & (np.diff(integers(readings["key"])) == 0)).any():
        return readings
    return readings.filter(pl.col("time") == pl.col("time").cum_max().over("key"))
