"""Gives each reading the one before it, even from an earlier window."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from tidegate.columnar.arrays import Ints, integers, merged_runs, runs
from tidegate.columnar.frames import (
    NO_ROW,
    blanks,
    filtered,
    taken,
    taken_or_null,
    with_arrays,
    without,
)
from tidegate.engines.embedded.aggregation.accumulator import Measure
from tidegate.engines.embedded.groups import group_rows, key_frame
from tidegate.engines.embedded.state import KeyedStore
from tidegate.engines.embedded.state.timers import DUE
from tidegate.engines.embedded.steps.base import Step
from tidegate.functions.aggregates.forms import Folded


class Readings:
    """Keeps each key's last reading for one measure, whose arguments are a value and its time."""

    def __init__(self, step: Step, measure: Measure, keys: Sequence[str]) -> None:
        assert isinstance(measure.form, Folded)
        self._measure, self._keys, self._follow = measure, keys, measure.form.follow
        starts = (value for strand in measure.strands for value in strand.start.values())
        read = {name for value in starts for name in value.meta.root_names()}
        self._read = sorted(name for name in read if name.startswith(measure.column("")))
        self._last = step.keeps(f"last reading of {measure.name}", KeyedStore())

    def __len__(self) -> int:
        return len(self._last)

    def last(self) -> pl.DataFrame | None:
        """Return the keys, each with the `value` and the `time` of its last reading."""
        if not len(slots := self._last.slots()):
            return None
        keys = map(pl.Series.alias, self._last.keys(slots), self._keys)
        return self._last.values.read(slots, ["value", "time"]).hstack(list(keys))

    def counted(self, linked: pl.DataFrame) -> pl.DataFrame:
        """Return as `last` does, with their `DUE`, the readings that `with_previous` has taken."""
        value, time = self._measure.column("0"), self._measure.column("time")
        own = linked[[value, time, *self._keys, DUE]].rename({value: "value", time: "time"})
        return filtered(own, own["time"].is_not_null())

    def with_given(self, rows: pl.DataFrame, roles: Mapping[str, pl.Series]) -> pl.DataFrame:
        """Add the columns that the measure reads, to rows that are no readings. Others are NULL."""
        column, value = self._measure.column, rows[self._measure.column("0")].dtype
        types = {column(role): value for role in ("value", "previous_value")}
        types |= {column(role): pl.Int64() for role in ("time", "previous_time")}
        added = blanks({name: types.get(name, pl.Float64()) for name in self._read}, rows.height)
        given = (series.alias(column(role)) for role, series in roles.items())
        return rows.hstack(added.with_columns(given)[self._read])

    def with_previous(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Add the columns that the measure reads, for rows whose first window has closed."""
        value, time = self._measure.column("0"), self._measure.column("1")
        present = np.flatnonzero(rows[value].is_not_null() & rows[time].is_not_null())
        by_time = np.lexsort((integers(rows[time][present]), integers(rows[DUE])[present]))
        present = present[by_time]
        groups = group_rows(taken(key_frame(rows, self._keys), present))
        present = present[groups.order]
        fresh = taken(
            pl.DataFrame({"value": rows[value], "time": rows[time].cast(pl.Int64)}), present
        )

        slots, new = self._last.insert(groups.keys)
        held = (~new).astype(np.int64)
        sources, _ = merged_runs(held, groups.counts)
        if not new.all():
            fresh = pl.concat([self._last.values.read(slots[~new]), fresh], how="diagonal")
        rows_of = np.append(np.full(held.sum(), NO_ROW), present)[sources]
        keys = np.repeat(slots, held + groups.counts)
        readings = with_arrays(taken(fresh, sources), {"key": keys, "row": rows_of})
        readings = self._linked(_without_stale(readings))
        added = without(readings, "key", "row")
        first, counts = runs(integers(readings["key"]))
        self._last.values.write(slots, taken(added, first + counts - 1))
        return self._attached(rows, added, integers(readings["row"]))

    def _linked(self, readings: pl.DataFrame) -> pl.DataFrame:
        continues = pl.col("key") == pl.col("key").shift()
        readings = readings.with_columns(
            previous_value=pl.when(continues).then(pl.col("value").shift()),
            previous_time=pl.when(continues).then(pl.col("time").shift()),
        )
        if self._follow is None:
            return readings
        return self._follow(readings, integers(readings["row"]) != NO_ROW)

    def _attached(self, rows: pl.DataFrame, readings: pl.DataFrame, rows_of: Ints) -> pl.DataFrame:
        own = np.flatnonzero(rows_of != NO_ROW)
        of_rows = np.full(rows.height, NO_ROW)
        of_rows[rows_of[own]] = own
        named = readings.rename(self._measure.column)
        return rows.hstack(taken_or_null(named[self._read], of_rows))


def _without_stale(readings: pl.DataFrame) -> pl.DataFrame:
    """Drop readings older than one that a closed window has already counted."""
    falls = np.diff(integers(readings["time"])) < 0
    if not (falls & (np.diff(integers(readings["key"])) == 0)).any():
        return readings
    return readings.filter(pl.col("time") == pl.col("time").cum_max().over("key"))
