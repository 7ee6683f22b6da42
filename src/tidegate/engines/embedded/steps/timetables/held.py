"""The reading that each key holds at the end of each window, whether or not it had one there."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from tidegate.columnar.arrays import Ints, integers, owners, ranges, stable_order
from tidegate.columnar.frames import NO_ROW, stacked, taken, taken_or_null, with_arrays
from tidegate.diagnostics import Span
from tidegate.engines.embedded.groups import group_rows, key_frame
from tidegate.engines.embedded.progress import NO_WATERMARK
from tidegate.engines.embedded.state import KeyedStore
from tidegate.engines.embedded.state.timers import DUE
from tidegate.engines.embedded.steps.grouping.fill import require_few_gaps
from tidegate.engines.embedded.steps.grouping.readings import Readings
from tidegate.engines.embedded.steps.timetables.schedules import Windows

_FIRST = "first window"


class History:
    """One measure's readings in a round: each key's last before it, and then the fresh ones."""

    def __init__(self, readings: Readings, windows: Windows) -> None:
        self._readings, self._windows = readings, windows
        held = readings.last()
        self._parts = (
            [] if held is None else [with_arrays(held, {DUE: np.full(held.height, NO_WATERMARK)})]
        )

    def extended(self, linked: pl.DataFrame | None) -> pl.DataFrame | None:
        """Return them all in order, each with the `_FIRST` of the windows that knows of it."""
        if linked is not None and (fresh := self._readings.counted(linked)).height:
            self._parts.append(fresh.sort(DUE, "time", maintain_order=True))
        if (rows := stacked(self._parts)) is None:
            return None
        firsts = np.searchsorted(self._windows.closings, integers(rows[DUE]))
        return with_arrays(rows, {_FIRST: firsts})


class Held:
    """Each key that has a state, once for each of the closing windows since it got one."""

    def __init__(
        self, states: pl.DataFrame, keys: Sequence[str], windows: Windows, span: Span | None
    ) -> None:
        self._keys, self._windows = keys, windows
        groups = group_rows(key_frame(states, keys))
        self._known = KeyedStore()
        slots, _ = self._known.insert(groups.keys)
        firsts = np.minimum.reduceat(integers(states[_FIRST])[groups.order], groups.starts)
        counts = len(windows) - firsts
        require_few_gaps(counts, span)
        self.places = ranges(firsts, counts)
        """The window of each row."""
        self._slots = np.repeat(slots, counts)
        examples = groups.first_rows[owners(counts)]
        self.rows = taken(states[[*keys, DUE]], examples)

    def repeated(self, history: pl.DataFrame) -> Mapping[str, pl.Series]:
        """Repeat each row's last reading, no earlier than its window starts. That adds no time."""
        slots = self._known.find(key_frame(history, self._keys))
        order = stable_order(slots + 1)
        codes = self._code(slots, integers(history[_FIRST]))[order]
        found = np.searchsorted(codes, self._code(self._slots, self.places), "right") - 1
        is_own = (found >= 0) & (slots[order[found]] == self._slots)
        last = taken_or_null(history[["value", "time"]], np.where(is_own, order[found], NO_ROW))
        value, time = last["value"], last["time"].clip(pl.Series(self._windows.starts[self.places]))
        return {"value": value, "time": time, "previous_value": value, "previous_time": time}

    def _code(self, slots: Ints, places: Ints) -> Ints:
        return slots * (len(self._windows) + 1) + places
