"""The rows that frames lie over: those of whole partitions, or those kept for each key."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tidegate.columnar.arrays import Ints, integers, offsets, ranges
from tidegate.columnar.frames import end_to_end, selected, taken, with_arrays, without
from tidegate.engines.embedded.aggregation.accumulator import Accumulator
from tidegate.engines.embedded.aggregation.stretches import Way
from tidegate.engines.embedded.batch import HIDDEN
from tidegate.engines.embedded.groups import Groups
from tidegate.engines.embedded.state import KeyedLists
from tidegate.engines.embedded.state.columns import Columns

PLACE = HIDDEN + "place"
"""Where a row stands on the axis that RANGE measures along."""
BLOCK_ROWS = 64
_BLOCK = HIDDEN + "block"


class Partitions:
    """The states of whole partitions, end to end. `fresh` locates the rows to answer for."""

    def __init__(self, states: pl.DataFrame, groups: Groups) -> None:
        self._states, self.groups = states, groups
        self.starts, self.ends = groups.starts, groups.ends
        self.fresh = np.arange(len(groups.order))

    def places(self) -> NDArray[Any]:
        return self._states[PLACE].to_numpy()

    def totals(self, way: Way, accumulator: Accumulator, lower: Ints, upper: Ints) -> pl.DataFrame:
        """Total the frame of each fresh row."""
        return way(accumulator, selected(self._states, accumulator.state_columns), lower, upper)


class Past:
    """Reads as little of the kept rows as a batch's frames need.

    What all of a key's frames share is read as the totals of blocks of the arena. Those are worked
    out when first needed, and are not saved.
    """

    def __init__(self, lists: KeyedLists) -> None:
        self.lists = lists
        self._layout = lists.layout
        self._blocks: dict[Accumulator, tuple[Columns, NDArray[np.bool_]]] = {}

    def totals(
        self, way: Way, accumulator: Accumulator, lower: Ints, upper: Ints, counts: Ints
    ) -> pl.DataFrame:
        """Total frames whose bounds are in the arena, and of which each key has `counts`."""
        firsts = offsets(counts)
        lasts = firsts + counts - 1
        begins, ends = lower[firsts], upper[lasts]
        # A key's first row may be overwritten, so no block starts with it.
        first_blocks = lower[lasts] // BLOCK_ROWS + 1
        blocks = upper[firsts] // BLOCK_ROWS - first_blocks
        blocks *= (blocks > 1) & (way is Accumulator.total_ranges)
        saved = blocks * (BLOCK_ROWS - 1)
        sizes = ends - begins - saved
        if blocks.any():
            heads = np.where(blocks > 0, first_blocks * BLOCK_ROWS - begins, sizes)
            states = self._abridged(accumulator, begins, heads, blocks, sizes)
        else:
            states = self.lists.rows.read(ranges(begins, sizes), accumulator.state_columns)
        shifts = offsets(sizes) - begins
        lower, upper = lower + shifts.repeat(counts), upper + (shifts - saved).repeat(counts)
        return way(accumulator, states, lower, upper)

    def _abridged(
        self, accumulator: Accumulator, begins: Ints, heads: Ints, blocks: Ints, sizes: Ints
    ) -> pl.DataFrame:
        """Give each key its first rows, the totals of the blocks after them, and its last rows."""
        tails = sizes - heads - blocks
        rows = np.append(ranges(begins, heads), ranges(begins + heads + blocks * BLOCK_ROWS, tails))
        singly = self.lists.rows.read(rows, accumulator.state_columns)
        totals = self._block_totals(accumulator, ranges((begins + heads) // BLOCK_ROWS, blocks))
        parts = np.stack([heads, tails, blocks])
        in_turn = [0, 2, 1]
        starts = offsets(parts.ravel()).reshape(parts.shape)
        order = ranges(starts[in_turn].T.ravel(), parts[in_turn].T.ravel())
        return taken(end_to_end([singly, totals]), order)

    def _block_totals(self, accumulator: Accumulator, numbers: Ints) -> pl.DataFrame:
        if self._layout != self.lists.layout:
            self._layout, self._blocks = self.lists.layout, {}
        if accumulator not in self._blocks:
            totals = Columns()
            totals.reserve(self.lists.rows.capacity // BLOCK_ROWS)
            self._blocks[accumulator] = totals, np.zeros(totals.capacity, np.bool_)
        totals, known = self._blocks[accumulator]
        if len(new := numbers[~known[numbers]]):
            rows = ranges(new * BLOCK_ROWS, np.full(len(new), BLOCK_ROWS))
            states = self.lists.rows.read(rows, accumulator.state_columns)
            folded = accumulator.fold(with_arrays(states, {_BLOCK: rows // BLOCK_ROWS}), [_BLOCK])
            totals.write(integers(folded[_BLOCK]), without(folded, _BLOCK))
            known[new] = True
        return totals.read(numbers)


class KeptPartitions(Partitions):
    """Adds fresh states to what is kept of their keys. Bounds are positions in the arena."""

    def __init__(self, states: pl.DataFrame, groups: Groups, past: Past, slots: Ints) -> None:
        super().__init__(states, groups)
        self._past, self._slots = past, slots
        self.fresh = past.lists.append(slots, groups.counts, states)
        self.starts, self.ends = past.lists.bounds(slots)

    def places(self) -> NDArray[Any]:
        return self._past.lists.rows.array(PLACE)

    def totals(self, way: Way, accumulator: Accumulator, lower: Ints, upper: Ints) -> pl.DataFrame:
        return self._past.totals(way, accumulator, lower, upper, self.groups.counts)

    def forget_before(self, cuts: Ints, growing: list[Accumulator]) -> None:
        """For `growing` frames, which have no start, a key's forgotten rows become one."""
        folds = (cuts > self.starts) & bool(growing)
        if folds.any():
            lower, upper, ones = self.starts[folds], cuts[folds], np.ones(folds.sum(), np.int64)
            for each in growing:
                totals = self._past.totals(Accumulator.total_ranges, each, lower, upper, ones)
                self._past.lists.rows.write(upper - 1, totals)
        self._past.lists.drop_before(self._slots, cuts - folds)
