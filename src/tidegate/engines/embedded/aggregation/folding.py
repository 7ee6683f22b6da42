"""Folds columns of states: by group, and over ranges of rows."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tidegate.columnar.arrays import Ints, Mask, integers, offsets
from tidegate.columnar.frames import NO_ROW, taken, taken_or_null, without
from tidegate.engines.embedded.batch import HIDDEN
from tidegate.engines.embedded.groups import Groups, group_rows, key_frame
from tidegate.frozen import cached_property, frozen
from tidegate.functions.aggregates.folds import Fold
from tidegate.plan.polars_types import INSTANT

_LATER = HIDDEN + "later"
_GROUP = HIDDEN + "group"

Table = TypeVar("Table", pl.DataFrame, NDArray[Any])

Combine = Callable[[pl.DataFrame, pl.DataFrame], pl.DataFrame]


@frozen
class Strand:
    """A fold, and the columns of the state that one row starts it from."""

    fold: Fold
    start: dict[str, pl.Expr]

    def columns(self, suffix: str = "") -> list[pl.Expr]:
        return [pl.col(name + suffix) for name in self.start]

    @cached_property
    def merges(self) -> list[pl.Expr]:
        return list(map(pl.Expr.alias, self.fold.merge(*self.columns()), self.start))

    @cached_property
    def combinations(self) -> list[pl.Expr]:
        combined = self.fold.combine(self.columns(), self.columns(_LATER))
        return list(map(pl.Expr.alias, combined, self.start))

    def plain_numbers(self, states: pl.DataFrame) -> pl.Series | None:
        """Return its column, if NumPy can fold it."""
        column = states[next(iter(self.start))]
        fits = self.fold.ufunc and not self.fold.picks and column.dtype in (pl.Int64, pl.Float64)
        return column if fits and not column.has_nulls() else None

    def whole_ranks(self, states: pl.DataFrame) -> list[pl.Series]:
        """Return the columns by which it picks a state, if NumPy can compare them."""
        ranks = [states[name] for name in self.start][:-1]
        return (
            ranks if self.fold.picks and all(r.dtype in (pl.Int64, INSTANT) for r in ranks) else []
        )

    @property
    def ufunc(self) -> np.ufunc:
        found: np.ufunc = getattr(np, self.fold.ufunc or "")
        return found


def state_names(strands: Iterable[Strand]) -> list[str]:
    return [name for strand in strands for name in strand.start]


def lifts(strands: Iterable[Strand]) -> dict[str, pl.Expr]:
    """Return the state that a row starts them from, by column."""
    return {name: value for strand in strands for name, value in strand.start.items()}


@np.errstate(all="ignore")
def fold_groups(
    states: pl.DataFrame,
    keys: Sequence[str],
    strands: Sequence[Strand],
    wholes: Sequence[pl.Expr] = (),
) -> pl.DataFrame:
    """Return one row for each group: its keys, its strands folded, and its `wholes`."""
    groups = group_rows(key_frame(states, keys))
    if len(groups.starts) == states.height and not wholes:
        return states[[*keys, *state_names(strands)]]
    folded = _folded(states, groups, strands, wholes)
    return pl.DataFrame([*map(pl.Series.alias, groups.keys, keys), *folded])


@np.errstate(all="ignore")
def fold_runs(states: pl.DataFrame, strands: Sequence[Strand], starts: Ints) -> pl.DataFrame:
    """Fold the rows from each start to the next."""
    if len(starts) == states.height:
        return states
    return pl.DataFrame(_folded(states, Groups(np.arange(states.height), starts, states), strands))


def _folded(
    states: pl.DataFrame, groups: Groups, strands: Sequence[Strand], wholes: Sequence[pl.Expr] = ()
) -> list[pl.Series]:
    columns: list[pl.Series] = []
    in_polars = list(wholes)
    for strand in strands:
        if (column := strand.plain_numbers(states)) is not None:
            values = column.to_numpy().take(groups.order)
            columns.append(pl.Series(column.name, strand.ufunc.reduceat(values, groups.starts)))
        elif ranks := strand.whole_ranks(states):
            columns.extend(taken(states[list(strand.start)], _picked(ranks, strand.ufunc, groups)))
        else:
            in_polars += strand.merges
    if in_polars:
        read = {name for total in in_polars for name in total.meta.root_names()}
        numbers = pl.Series(_GROUP, groups.numbers).set_sorted()
        grouped = taken(states[list(read)], groups.order).hstack([numbers])
        totals = grouped.group_by(_GROUP, maintain_order=True).agg(in_polars)
        columns.extend(without(totals, _GROUP))
    return columns


def _picked(ranks: Sequence[pl.Series], best_of: np.ufunc, groups: Groups) -> Ints:
    """Return the row of each group that ranks first. A NULL ranks last."""
    rows, starts, counts = groups.order, groups.starts, groups.counts
    limits = np.iinfo(np.int64)
    worst = limits.min if best_of is np.maximum else limits.max
    for rank in ranks:
        values = integers(rank.cast(pl.Int64).fill_null(worst) if rank.has_nulls() else rank)[rows]
        best = values == np.repeat(best_of.reduceat(values, starts), counts)
        rows, counts = rows[best], np.add.reduceat(best, starts, dtype=np.int64)
        starts = offsets(counts)
    return rows[starts]


def fold_ranges(
    states: pl.DataFrame, strands: Sequence[Strand], lower: Ints, upper: Ints
) -> pl.DataFrame:
    """Fold `states[lower:upper]` for each pair of bounds.

    Each range is covered by pieces whose lengths are powers of two. Nothing is ever subtracted,
    so one huge or infinite value does not spoil the ranges after it.
    """
    return fold_by_library(
        states,
        strands,
        partial(_ranges_in_numpy, lower, upper),
        partial(_ranges_in_polars, lower, upper),
    )


@np.errstate(all="ignore")
def fold_by_library(
    states: pl.DataFrame,
    strands: Sequence[Strand],
    in_numpy: Callable[[pl.Series, np.ufunc], pl.Series],
    in_polars: Callable[[pl.DataFrame, Combine], pl.DataFrame],
) -> pl.DataFrame:
    """Fold each column of plain numbers on its own, and all other strands together."""
    columns: list[pl.Series] = []
    others = []
    for strand in strands:
        if (column := strand.plain_numbers(states)) is None:
            others.append(strand)
        else:
            columns.append(in_numpy(column, strand.ufunc))
    if others:
        columns.extend(in_polars(states[state_names(others)], partial(combined, others)))
    return pl.DataFrame(columns)


def _ranges_in_numpy(lower: Ints, upper: Ints, column: pl.Series, ufunc: np.ufunc) -> pl.Series:
    values = column.to_numpy()
    totals = values.take(lower, mode="clip") if len(values) else np.zeros(len(lower), values.dtype)
    for pieces, at, wanted in _pieces(values, ufunc, lower, upper):
        totals = np.where(wanted, ufunc(totals, pieces.take(at, mode="clip")), totals)
    folded = pl.Series(column.name, totals)
    empty = np.flatnonzero(lower == upper)
    return folded.scatter(empty, None) if len(empty) else folded


def combined(strands: Sequence[Strand], earlier: pl.DataFrame, later: pl.DataFrame) -> pl.DataFrame:
    """Fold two frames of states, row by row."""
    both = earlier.hstack([column.alias(column.name + _LATER) for column in later])
    return both.select_seq(value for strand in strands for value in strand.combinations)


def _ranges_in_polars(
    lower: Ints, upper: Ints, states: pl.DataFrame, combine: Combine
) -> pl.DataFrame:
    totals = taken_or_null(states, np.where(lower < upper, lower, NO_ROW))
    for pieces, at, wanted in _pieces(states, combine, lower, upper):
        totals = combine(totals, taken_or_null(pieces, np.where(wanted, at, NO_ROW)))
    return totals


def _pieces(
    table: Table, combine: Callable[[Table, Table], Table], lower: Ints, upper: Ints
) -> Iterator[tuple[Table, Ints, Mask]]:
    """Cover each range after its first row, from left to right.

    Yields the totals of all pieces of one length, where each range's starts, and which have one.
    """
    at, remaining = lower + 1, np.maximum(upper - lower - 1, 0)
    for bit in range(int(remaining.max(initial=0)).bit_length()):
        if half := (1 << bit) // 2:
            table = combine(table[:-half], table[half:])
        length = remaining & (1 << bit)
        if (wanted := length > 0).any():
            yield table, at, wanted
            at = at + length
