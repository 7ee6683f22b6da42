"""Numbers the windows of a regular shape, in a time zone."""

from typing import TypeVar

import numpy as np
import polars as pl

from tidegate.columnar.arrays import Ints, integers, owners, ranges
from tidegate.plan.windows import HOUR, MILLISECOND, MONTH, Cumulate, Monthly, Regular

Times = TypeVar("Times", int, Ints)


def closing_time(ends: Times) -> Times:
    """Return the watermark that closes windows with these ends. It is their `window_time` too."""
    return ends - MILLISECOND


def placed(times: pl.Series, are_ends: bool) -> Ints:
    """Return the instants by which rows find their windows: for a period's end, its last."""
    return integers(times) - 1 if are_ends else integers(times)


class Grid:
    """Window `n` is the one with the `n`th end.

    Windows that start more than an hour apart follow the zone's clocks: a day runs from midnight to
    midnight, however long that is. Shorter ones keep their length through a change of the clocks.
    """

    def __init__(self, shape: Regular, zone: str) -> None:
        self._step, self._size, self._origin = shape.step, shape.size, shape.origin(zone)
        self._cumulates = isinstance(shape, Cumulate)
        self._monthly = isinstance(shape, Monthly)
        self._per_period = shape.windows_per_row
        self._first_length = shape.step if self._cumulates else shape.size
        self.tumbles = shape.size == shape.step
        self._zone = zone if shape.follows_clocks(zone) else None

    def span(self, times: Ints) -> tuple[Ints, Ints]:
        """Return the first and the last window of each time. With none, the first is greater."""
        elapsed = self._on_the_clock(times) - self._origin
        elapsed = _in_even_months(elapsed) if self._monthly else elapsed
        steps = elapsed // self._step
        if self.tumbles:
            return steps, steps
        if self._cumulates:
            return steps, (steps // self._per_period + 1) * self._per_period - 1
        return (elapsed - self._size) // self._step + 1, steps

    def window_at(self, instant: int) -> int:
        """Return the first window of one time."""
        return int(self.span(np.array([instant]))[0][0])

    def first_open(self, watermarks: Ints) -> Ints:
        """Return the first window that each watermark leaves open."""
        return self.span(watermarks + MILLISECOND)[0]

    def starts(self, windows: Ints) -> Ints:
        if self._cumulates:
            return self._after(windows // self._per_period * self._size)
        return self._after(windows * self._step)

    def ends(self, windows: Ints) -> Ints:
        return self._after(self._first_length + windows * self._step)

    def closings(self, windows: Ints) -> Ints:
        return closing_time(self.ends(windows))

    def expand(self, first: Ints, last: Ints) -> tuple[Ints, Ints]:
        """List the windows of each span: which span each belongs to, and its number."""
        counts = np.maximum(last - first + 1, 0)
        spans, windows = owners(counts), ranges(first, counts)
        if self._zone is None and not self._monthly:
            return spans, windows
        # Windows coincide if they end in an hour that the clocks skip, or a day that a month lacks.
        distinct = self.ends(windows) != self.ends(windows + 1)
        distinct |= self.starts(windows) != self.starts(windows + 1)
        return spans[distinct], windows[distinct]

    def _after(self, elapsed: Ints) -> Ints:
        elapsed = _in_real_months(elapsed) if self._monthly else elapsed
        return self._instants(self._origin + elapsed)

    def _on_the_clock(self, times: Ints) -> Ints:
        """Read the zone's clock, which stands still while an hour is repeated."""
        if self._zone is None:
            return times
        instants = pl.Series(times.clip(-(2**61), 2**61)).cast(pl.Datetime("us", self._zone))
        readings = integers(instants.dt.replace_time_zone(None))
        repeated = self._instants(readings) < integers(instants)
        return np.where(repeated, _next_hour(readings) - 1, readings)

    def _instants(self, readings: Ints) -> Ints:
        """Return the first instant at which the zone's clock has reached each reading."""
        if self._zone is None:
            return readings
        instants = self._localized(readings)
        if instants.has_nulls():
            instants = instants.fill_null(self._localized(_next_hour(readings)))
        if instants.has_nulls():
            instants = instants.fill_null(self._localized(_next_day(readings)))
        return integers(instants)

    def _localized(self, readings: Ints) -> pl.Series:
        naive = pl.Series(readings).cast(pl.Datetime("us"))
        return naive.dt.replace_time_zone(self._zone, ambiguous="earliest", non_existent="null")


def _in_even_months(readings: Ints) -> Ints:
    months = readings.astype("datetime64[us]").astype("datetime64[M]").astype(np.int64)
    return months * MONTH + (readings - _month_starts(months))


def _in_real_months(elapsed: Ints) -> Ints:
    months, rest = np.divmod(elapsed, MONTH)
    readings: Ints = np.minimum(_month_starts(months) + rest, _month_starts(months + 1))
    return readings


def _month_starts(months: Ints) -> Ints:
    return months.astype("datetime64[M]").astype("datetime64[us]").astype(np.int64)


def _next_hour(readings: Ints) -> Ints:
    return (readings // HOUR + 1) * HOUR


def _next_day(readings: Ints) -> Ints:
    return (readings // (24 * HOUR) + 1) * 24 * HOUR
