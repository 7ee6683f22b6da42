"""A list of rows for each slot of a keyed store."""

import numpy as np
import polars as pl

from tidegate.columnar.arrays import (
    Ints,
    integers,
    inverse,
    offsets,
    owners,
    ranges,
    search,
)
from tidegate.columnar.frames import end_to_end, taken, with_arrays
from tidegate.engines.embedded.state.columns import Columns, grown
from tidegate.engines.embedded.state.store import SLOT

_SMALLEST_ARENA = 1024


class KeyedLists:
    """Lists that lie in one arena, `rows`, each in a stretch of its own with room to grow.

    Adding to the end of a list and dropping from either end cost only the rows concerned. Methods
    that change lists take distinct slots. Positions in the arena hold until the next addition.
    """

    def __init__(self) -> None:
        self.rows = Columns()
        self._starts = np.zeros(0, np.int64)
        self._ends = np.zeros(0, np.int64)
        self._limits = np.zeros(0, np.int64)
        self._used = 0
        self.layout = 0
        """Changes when the arena is laid out afresh. Until then, `append` reuses no position."""

    def bounds(self, slots: Ints) -> tuple[Ints, Ints]:
        """Return where each list starts and ends in the arena."""
        size = int(slots.max(initial=-1)) + 1
        self._starts = grown(self._starts, size)
        self._ends = grown(self._ends, size)
        self._limits = grown(self._limits, size)
        return self._starts[slots], self._ends[slots]

    def counts(self, slots: Ints) -> Ints:
        starts, ends = self.bounds(slots)
        return ends - starts

    def search(self, slots: Ints, column: str, targets: Ints | int, *, past: bool) -> Ints:
        """Find a position in each list, all of which ascend by `column`."""
        return search(self.rows.array(column), *self.bounds(slots), targets, past=past)

    def read(self, starts: Ints, ends: Ints) -> pl.DataFrame | None:
        positions = ranges(starts, ends - starts)
        return self.rows.read(positions) if len(positions) else None

    def take(self, slots: Ints) -> tuple[pl.DataFrame | None, Ints]:
        """Empty these lists. Return their rows, list by list, and how many each had."""
        starts, ends = self.bounds(slots)
        self._ends[slots] = starts
        return self.read(starts, ends), ends - starts

    def drop_before(self, slots: Ints, positions: Ints) -> None:
        self._starts[slots] = positions

    def append(self, slots: Ints, counts: Ints, rows: pl.DataFrame) -> Ints:
        """Add the first `counts[0]` rows to the first slot, and so on. Return their positions."""
        _, ends = self.bounds(slots)
        cramped = ends + counts > self._limits[slots]
        if cramped.any():
            self._make_room(slots, counts, np.flatnonzero(cramped))
        positions = ranges(self._ends[slots], counts)
        self.rows.write(positions, rows)
        self._ends[slots] += counts
        return positions

    def insert(self, slots: Ints, counts: Ints, rows: pl.DataFrame, column: str) -> Ints:
        """Like `append`, but keep each list ascending by `column`, and ties in order."""
        values, lists = integers(rows[column]), owners(counts)
        cuts = self._insertion_points(slots, column, np.minimum.reduceat(values, offsets(counts)))
        later = self._ends[slots] - cuts
        displaced = self.read(cuts, cuts + later)
        if displaced is not None:
            self._ends[slots] = cuts
            rows = end_to_end([displaced, rows])
            values, lists = integers(rows[column]), np.concatenate([owners(later), lists])
        elif not ((np.diff(values) < 0) & (np.diff(lists) == 0)).any():
            return self.append(slots, counts, rows)
        order = np.lexsort((values, lists))
        positions = self.append(slots, counts + later, taken(rows, order))
        return positions[inverse(order)[later.sum() :]]

    def save(self) -> pl.DataFrame:
        rows = self.read(self._starts, self._ends)
        slots = owners(self._ends - self._starts)
        return pl.DataFrame() if rows is None else with_arrays(rows, {SLOT: slots})

    def load(self, saved: pl.DataFrame) -> None:
        if not saved.is_empty():
            slots, counts = np.unique(integers(saved[SLOT]), return_counts=True)
            self.append(slots, counts, saved.drop(SLOT))

    def _insertion_points(self, slots: Ints, column: str, least: Ints) -> Ints:
        starts, ends = self.bounds(slots)
        held = np.flatnonzero(starts < ends)
        behind = held[self.rows.array(column)[ends[held] - 1] > least[held]]
        ends[behind] = self.search(slots[behind], column, least[behind], past=True)
        return ends

    def _make_room(self, slots: Ints, counts: Ints, cramped: Ints) -> None:
        moving = slots[cramped]
        held = self.counts(moving)
        room = 2 * held + counts[cramped]
        if self._used + room.sum() <= self.rows.capacity:
            self.rows.copy(*self._lay_out(moving, held, room))
            return
        held = self._ends - self._starts
        room = held + held // 2
        room[slots] += counts
        self._used, self.layout = 0, self.layout + 1
        # The arena is never smaller than the slots are many, which spreads the cost of this pass.
        capacity = max(2 * int(room.sum()), len(room), _SMALLEST_ARENA)
        self.rows.resize(capacity, *self._lay_out(np.arange(len(room)), held, room))

    def _lay_out(self, slots: Ints, held: Ints, room: Ints) -> tuple[Ints, Ints]:
        """Give lists new stretches after the last one. Return where their rows move from and to."""
        sources = ranges(self._starts[slots], held)
        starts = self._used + offsets(room)
        self._starts[slots] = starts
        self._ends[slots] = starts + held
        self._limits[slots] = starts + room
        self._used += int(room.sum())
        return sources, ranges(starts, held)
