"""Folds, for each of a run of cells, the states of all rows that are held in it.

Nothing is ever subtracted, so one huge or infinite value does not spoil the totals after it.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np
import polars as pl

from tidegate.columnar.arrays import (
    Ints,
    Mask,
    owners,
    ranges,
    run_heads,
    running_values,
    runs,
    stable_order,
)
from tidegate.columnar.frames import NO_ROW, end_to_end, taken, taken_or_null
from tidegate.engines.embedded.aggregation.folding import (
    Combine,
    Strand,
    fold_by_library,
    fold_runs,
)


def fold_lives(
    states: pl.DataFrame, strands: Sequence[Strand], lower: Ints, upper: Ints
) -> tuple[pl.DataFrame, Ints]:
    """Return the total of each cell that any row is held in, and which cells these are.

    A row's cells are cut in two at the roundest number among them. The halves that meet at one cut
    nest, so a running total from the longest serves them all. How long rows stay thus has no
    bearing on the work, where they stay about equally long.
    """
    rows = np.flatnonzero(lower < upper)
    if not len(rows):
        return states.clear(), rows
    first, last = lower[rows], upper[rows] - 1
    bits = np.maximum(np.frexp(first ^ last)[1] - 1, 0)
    cuts = last >> bits << bits
    early = np.flatnonzero(first < cuts)
    sides = np.append(2 * cuts[early], 2 * cuts + 1)
    sizes = np.append(cuts[early] - first[early], last - cuts + 1)
    order = np.argsort(sides * (int(sizes.max()) + 1) - sizes, kind="stable")
    sides, sizes = sides[order], sizes[order]
    heads = run_heads(sides)
    totals = _running(taken(states, np.append(rows[early], rows)[order]), strands, heads)

    inner = np.where(np.roll(heads, -1), 0, np.roll(sizes, -1))
    cells = ranges(np.where(sides & 1, (sides >> 1) + inner, (sides >> 1) - sizes), sizes - inner)
    by_cell = stable_order(cells)
    starts, _ = runs(cells[by_cell])
    pieces = taken(totals, owners(sizes - inner)[by_cell])
    return fold_runs(pieces, strands, starts), cells[by_cell[starts]]


def _running(states: pl.DataFrame, strands: Sequence[Strand], heads: Mask) -> pl.DataFrame:
    def in_numpy(column: pl.Series, ufunc: np.ufunc) -> pl.Series:
        return pl.Series(column.name, running_values(column.to_numpy(), heads, ufunc))

    if heads.all():
        return states
    return fold_by_library(states, strands, in_numpy, partial(_running_rows, heads))


def _running_rows(heads: Mask, states: pl.DataFrame, combine: Combine) -> pl.DataFrame:
    """Like `running_values`: total the pairs, and then fill in the rows between."""
    if heads.all():
        return states
    odd, even = np.arange(1, len(heads), 2), np.arange(0, len(heads), 2)
    earlier = taken_or_null(states, np.where(heads[odd], NO_ROW, odd - 1))
    pairs = combine(earlier, taken(states, odd))
    pairs = _running_rows(heads[odd] | heads[odd - 1], pairs, combine)
    earlier = taken_or_null(pairs, np.where(heads[even], NO_ROW, even // 2 - 1))
    places = np.arange(len(heads))
    both = end_to_end([combine(earlier, taken(states, even)), pairs])
    return taken(both, places // 2 + places % 2 * len(even))
