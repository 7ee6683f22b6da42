"""The watermark of a pattern's result, which waits for the matches that may yet be given."""

from collections.abc import Callable
from functools import cache

import numpy as np
import polars as pl

from tidegate.columnar.arrays import Ints, integers
from tidegate.columnar.frames import filtered
from tidegate.engines.embedded.progress import END_OF_TIME, NO_WATERMARK, Progress
from tidegate.engines.embedded.state import TimerIndex
from tidegate.engines.embedded.state.columns import grown
from tidegate.engines.embedded.state.store import SLOT
from tidegate.engines.embedded.state.timers import DUE

_GROWTH = 16


class Holds:
    """For each slot a watermark that must not be passed, and the least of them."""

    def __init__(self) -> None:
        self.least = END_OF_TIME
        self._room = np.zeros(0, np.int64)
        """Counted back from the end of time, so that a new slot has no hold."""
        self._index = TimerIndex(lambda rows: self._standing(rows).unique(maintain_order=True))

    def set(self, slots: Ints, holds: Ints) -> None:
        self._room = grown(self._room, int(slots.max(initial=-1)) + 1)
        before = END_OF_TIME - self._room[slots]
        self._room[slots] = END_OF_TIME - holds
        changed = holds != before
        if (new := changed & (holds < END_OF_TIME)).any():
            self._index.push(pl.DataFrame({SLOT: slots[new], DUE: holds[new]}))
        if self.least < END_OF_TIME and (before[changed] == self.least).any():
            self.least = self._earliest()
        self.least = min(self.least, int(holds.min(initial=END_OF_TIME)))

    def lower(self, slots: Ints, holds: Ints) -> None:
        self._room = grown(self._room, int(slots.max()) + 1)
        self.set(slots, np.minimum(holds, END_OF_TIME - self._room[slots]))

    def save(self) -> pl.DataFrame:
        slots = np.flatnonzero(self._room)
        return pl.DataFrame({SLOT: slots, DUE: END_OF_TIME - self._room[slots]})

    def load(self, saved: pl.DataFrame) -> None:
        self.set(integers(saved[SLOT]), integers(saved[DUE]))

    def _standing(self, rows: pl.DataFrame) -> pl.DataFrame:
        return filtered(rows, END_OF_TIME - self._room[integers(rows[SLOT])] == integers(rows[DUE]))

    def _earliest(self) -> int:
        span = 1
        while (first := self._index.earliest) is not None:
            taken = self._index.pop(min(first + span - 1, END_OF_TIME))
            if taken is not None and (standing := self._standing(taken)).height:
                self._index.push(standing)
                return int(integers(standing[DUE])[0])
            span *= _GROWTH
        return END_OF_TIME


def held(progress: Progress, least: int, lifted: Callable[[], tuple[Ints, Ints]]) -> Progress:
    """Keep progress at `least`. `lifted` gives the holds of this round, and when each ended."""

    @cache
    def table() -> tuple[Ints, Ints]:
        holds, events = lifted()
        order = np.argsort(holds, kind="stable")
        return holds[order], np.maximum.accumulate(np.append(1, events[order]))

    def reached(times: Ints) -> Ints:
        holds, events = table()
        return np.maximum(progress.reached(times), events[holds.searchsorted(times)])

    if progress.watermark == NO_WATERMARK:
        return progress
    return Progress(min(progress.watermark, least), reached)
