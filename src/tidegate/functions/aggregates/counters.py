"""What each reading of a counter adds, given jitter, resets, wrapping and glitches."""

from math import inf, isnan, nan
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tidegate.frozen import frozen
from tidegate.plan.windows import SECOND

JITTER = 0.1
"""A fall of under this share of the reading before is noise, and a larger one a reset."""


class _After(NamedTuple):
    """What a reading leaves for the next."""

    gain: float
    high: float
    """Nothing counts until the counter passes this."""
    trusted_high: float = nan
    trusted_time: float = nan
    """Where the counter stood before a reading that may yet prove to be a glitch."""


@frozen
class Counter:
    wraps_at: float | None
    max_rate: float | None

    def with_gains(self, readings: pl.DataFrame, fresh: NDArray[np.bool_]) -> pl.DataFrame:
        """Add the fields of `_After` to readings that are in order within each key.

        A plain rise after a plain rise is settled at once. From any other reading the rule is
        followed row by row, until the counter is past its high again.
        """
        value, previous = readings["value"].to_numpy(), readings["previous_value"].to_numpy()
        seconds = readings["time"].to_numpy() / SECOND
        continues = readings["previous_time"].is_not_null().to_numpy()
        rise = (readings["value"] - readings["previous_value"]).fill_null(0).to_numpy()
        after = np.full((len(value), len(_After._fields)), nan, order="F")
        after[:, 0], after[:, 1] = rise, value
        if not fresh.all():
            after[~fresh] = readings.select(_After._fields).filter(~fresh).to_numpy()
        unsettled = ~fresh & ((after[:, 1] != value) | ~np.isnan(after[:, 2]))
        unusual = np.roll(unsettled, 1) | ~(rise >= 0)
        if self.max_rate is not None:
            unusual |= rise > self.max_rate * np.diff(seconds, prepend=0)
        row = 0
        for start in np.flatnonzero(unusual & continues).tolist():
            if start < row:
                continue
            row, state = start, _After(*after[start - 1].tolist())
            while row < len(value) and continues[row]:
                times = float(seconds[row - 1]), float(seconds[row])
                state = self._step(state, float(previous[row]), float(value[row]), *times)
                after[row] = state
                row += 1
                if state.high == value[row - 1] and isnan(state.trusted_high):
                    break
        return readings.with_columns(pl.DataFrame(after, _After._fields, orient="row"))

    def _step(
        self, state: _After, previous: float, value: float, then: float, now: float
    ) -> _After:
        fell = previous - value >= JITTER * abs(previous) and value < previous
        gain = self._gain_after_fall(state.high, value, now - then) if fell else value - state.high
        gain = max(gain, 0.0)
        plausible = gain <= self._most(now - then)
        doubted = not isnan(state.trusted_high)
        if doubted and (fell or not plausible):
            since_trusted = value - state.trusted_high
            least = -JITTER * abs(state.trusted_high)
            if least < since_trusted <= self._most(now - state.trusted_time):
                return _After(max(since_trusted, 0.0), max(value, state.trusted_high))
        if not plausible:
            trusted = state[2:] if doubted else (state.high, then)
            return _After(0.0, value, *trusted)
        if fell and self.max_rate is not None:
            return _After(gain, value, state.high + gain, then)
        return _After(gain, value if fell else max(value, state.high))

    def _gain_after_fall(self, high: float, value: float, seconds: float) -> float:
        if self.wraps_at is not None and value + self.wraps_at - high <= self._most(seconds):
            return value + self.wraps_at - high
        return value

    def _most(self, seconds: float) -> float:
        return inf if self.max_rate is None else self.max_rate * seconds
