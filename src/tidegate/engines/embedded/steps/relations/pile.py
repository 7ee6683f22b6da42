"""The states of the rows that each group holds, under a tree of their totals."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from tidegate.columnar.arrays import (
    Ints,
    merged_runs,
    offsets,
    owners,
    ranges,
    runs,
    search,
    stable_order,
)
from tidegate.columnar.frames import end_to_end, taken, with_arrays
from tidegate.engines.embedded.aggregation.folding import Strand, fold_runs, state_names
from tidegate.engines.embedded.batch import HIDDEN, ROW
from tidegate.engines.embedded.state import Counts, KeyedLists
from tidegate.engines.embedded.steps.base import Step

_HELD = HIDDEN + "held"
_FAN = 16

Strands = Sequence[Strand]


class Pile:
    """Each slot's list is a heap: blocks of `_FAN` places, where place `n` totals block `n + 1`.

    Rows fill the other places in the order of their `ROW`. Removing one totals afresh the blocks
    above it, so nothing is subtracted. A list that runs out of places is laid out again.
    """

    def __init__(self, step: Step, name: str) -> None:
        self._lists = step.keeps(f"{name}/pile", KeyedLists())
        self._used = step.keeps(f"{name}/used", Counts())

    def totals(self, strands: Strands, slots: Ints) -> tuple[pl.DataFrame | None, Ints]:
        """Return the total of each of these slots that holds a row, and which they are."""
        starts, ends = self._lists.bounds(slots)
        return self._folded(strands, starts, np.minimum(ends, starts + _FAN))

    def remove(self, strands: Strands, slots: Ints, numbers: Ints) -> pl.DataFrame:
        """Take out one row for each slot given, and return their states."""
        starts, leaves, ends = self._layout(slots)
        cells = self._lists.rows
        places = search(cells.array(ROW), leaves, leaves + self._used[slots], numbers, past=False)
        states = cells.read(places, state_names(strands))
        cells.array(_HELD)[places] = 0
        self._total_above(strands, places, starts, ends)
        return states

    def add(self, strands: Strands, slots: Ints, states: pl.DataFrame, numbers: Ints) -> None:
        """Put in one row for each slot given."""
        if not len(slots):
            return
        order = stable_order(slots)
        firsts, counts = runs(slots[order])
        slots = slots[order[firsts]]
        hidden = {ROW: numbers[order], _HELD: np.ones(len(order), np.int64)}
        rows = with_arrays(taken(states[state_names(strands)], order), hidden)
        _, leaves, ends = self._layout(slots)
        if (cramped := leaves + self._used[slots] + counts > ends).any():
            rows, counts = self._laid_out_again(slots, cramped, rows, counts)
        starts, leaves, ends = self._layout(slots)
        places = ranges(leaves + self._used[slots], counts)
        self._lists.rows.write(places, rows)
        self._used[slots] += counts
        self._total_above(strands, places, np.repeat(starts, counts), np.repeat(ends, counts))

    def clear(self, slots: Ints) -> None:
        self._lists.drop_before(slots, self._lists.bounds(slots)[1])
        self._used[slots] = 0

    def _layout(self, slots: Ints) -> tuple[Ints, Ints, Ints]:
        """Return where each list starts, where its rows do, and where it ends."""
        starts, ends = self._lists.bounds(slots)
        return starts, starts + np.maximum(ends - starts - 1, 0) // _FAN, ends

    def _laid_out_again(
        self, slots: Ints, cramped: np.ndarray, rows: pl.DataFrame, counts: Ints
    ) -> tuple[pl.DataFrame, Ints]:
        """Give the cramped lists empty places. Return all the rows to write, and how many each."""
        _, leaves, _ = self._layout(slots)
        places, held = self._held(leaves, leaves + self._used[slots] * cramped)
        if len(places):
            rows = end_to_end([self._lists.rows.read(places), rows])
            rows = taken(rows, merged_runs(held, counts)[0])
        room = (2 * held + counts)[cramped]
        sizes = room + np.maximum(room - 2, 0) // (_FAN - 1)
        self.clear(slots[cramped])
        blank = taken(rows, np.zeros(sizes.sum(), np.int64))
        blanks = self._lists.append(slots[cramped], sizes, blank)
        self._lists.rows.array(_HELD)[blanks] = 0
        return rows, held + counts

    def _total_above(self, strands: Strands, places: Ints, starts: Ints, ends: Ints) -> None:
        while len(below := np.flatnonzero(places - starts >= _FAN)):
            parents = starts[below] + (places[below] - starts[below]) // _FAN - 1
            places, first = np.unique(parents, return_index=True)
            starts, ends = starts[below[first]], ends[below[first]]
            blocks = starts + (places - starts + 1) * _FAN
            totals, filled = self._folded(strands, blocks, np.minimum(blocks + _FAN, ends))
            held = self._lists.rows.array(_HELD)
            held[places] = 0
            if totals is not None:
                held[places[filled]] = 1
                self._lists.rows.write(places[filled], totals)

    def _held(self, starts: Ints, ends: Ints) -> tuple[Ints, Ints]:
        """Return the places in these stretches that hold a state, and how many each has."""
        places = ranges(starts, ends - starts)
        held = self._lists.rows.array(_HELD)[places] > 0
        return places[held], np.bincount(owners(ends - starts)[held], minlength=len(starts))

    def _folded(
        self, strands: Strands, starts: Ints, ends: Ints
    ) -> tuple[pl.DataFrame | None, Ints]:
        places, counts = self._held(starts, ends)
        filled = np.flatnonzero(counts)
        if not len(filled):
            return None, filled
        states = self._lists.rows.read(places, state_names(strands))
        return fold_runs(states, strands, offsets(counts[filled])), filled
