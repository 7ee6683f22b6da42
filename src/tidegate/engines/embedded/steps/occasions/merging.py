"""Puts the rows of a rule's streams into one order, in which each has a place."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from tidegate.columnar.arrays import Ints, integers, inverse
from tidegate.columnar.frames import filtered, with_arrays, without
from tidegate.engines.embedded.batch import EVENT, HIDDEN, MET
from tidegate.engines.embedded.progress import NO_WATERMARK, Progress
from tidegate.engines.embedded.state import Number, TimerIndex
from tidegate.engines.embedded.state.timers import DUE
from tidegate.engines.embedded.steps.base import Step
from tidegate.engines.embedded.steps.rules.clock import times_in
from tidegate.plan.nodes.occasions import TIME

_TIME = HIDDEN + "time"


class Placed(NamedTuple):
    """`origins` are the events that brought the rows, and `events` those at which they count."""

    rows: pl.DataFrame
    times: Ints
    origins: Ints
    events: Ints
    places: Ints

    def only(self, wanted: pl.Series) -> "Placed | None":
        if wanted.all():
            return self
        mask = wanted.to_numpy()
        arrays = (each[mask] for each in (self.times, self.origins, self.events, self.places))
        return Placed(filtered(self.rows, wanted), *arrays) if mask.any() else None


class Merger:
    """Files are read in no order of time among each other, so their rows wait `for_time`.

    Each stream keeps its own order. At one instant, the first stream's rows come after the others',
    but before those of the last if that `acknowledges`.
    """

    def __init__(self, step: Step, *, for_time: bool, acknowledges: bool) -> None:
        count = len(step.sources)
        self.latest = [step.keeps(f"latest {n}", Number(NO_WATERMARK)) for n in range(count)]
        self._queues = [step.keeps(f"queue {n}", TimerIndex()) for n in range(count * for_time)]
        self._ranks = [1, *[0] * (count - 1 - acknowledges), *[2] * acknowledges]

    def __call__(
        self, frames: Sequence[pl.DataFrame | None], progress: Progress
    ) -> list[Placed | None]:
        ready = [self._ready(number, rows, progress) for number, rows in enumerate(frames)]
        present = {number: rows for number, rows in enumerate(ready) if rows is not None}
        placed: list[Placed | None] = [None] * len(frames)
        if not present:
            return placed
        due = {number: integers(rows[DUE]) for number, rows in present.items()}
        origins = events = {number: integers(rows[EVENT]) for number, rows in present.items()}
        if self._queues:
            events = {n: np.maximum(origins[n], progress.reached(due[n])) for n in present}
        ranks = [np.full(len(due[number]), self._ranks[number]) for number in present]
        criteria = (ranks, list(due.values()), list(events.values()))
        places, first = inverse(np.lexsort([np.concatenate(each) for each in criteria])), 0
        for n, rows in present.items():
            own, first = places[first : first + rows.height], first + rows.height
            plain = without(rows, DUE, EVENT, _TIME, TIME)
            placed[n] = Placed(plain, integers(rows[_TIME]), origins[n], events[n], own)
        return placed

    def _ready(
        self, number: int, rows: pl.DataFrame | None, progress: Progress
    ) -> pl.DataFrame | None:
        if rows is not None:
            if TIME in rows.columns:
                times = times_in(rows, TIME)
            else:
                times = np.full(rows.height, NO_WATERMARK)
            if not number and MET in rows.columns:
                times = np.maximum(times, integers(rows[MET]))
            latest = self.latest[number]
            running = np.maximum.accumulate(np.maximum(times, latest.value))
            latest.value = int(running[-1])
            rows = with_arrays(without(rows, MET), {_TIME: times, DUE: running + 1})
        if not self._queues:
            return rows
        self._queues[number].push(rows)
        return self._queues[number].pop(progress.watermark)
