"""The few ways in which partial results combine. Aggregates are formulas over these."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from tidegate.frozen import frozen
from tidegate.functions.lazy import pl


@frozen
class Fold:
    """An associative operation on states of one or more columns. All NULL is the empty state."""

    merge: Callable[..., Sequence[pl.Expr]]
    """Folds all states of a group, given their columns."""
    combine: Callable[[Sequence[pl.Expr], Sequence[pl.Expr]], Sequence[pl.Expr]]
    """Folds two states, the earlier first, row by row."""
    ufunc: str | None = None
    """NumPy's name for it on plain numbers, with which it merges many groups faster."""
    picks: bool = False
    """Whether it keeps one state whole: the one that `ufunc` ranks first, column by column."""


def _either(takes_later: Callable[[pl.Expr, pl.Expr], pl.Expr]) -> Callable[..., list[pl.Expr]]:
    """Combine by choosing one state whole, by its first column."""

    def combine(earlier: Sequence[pl.Expr], later: Sequence[pl.Expr]) -> list[pl.Expr]:
        chosen = earlier[0].is_null() | takes_later(earlier[0], later[0])
        return [pl.when(chosen).then(b).otherwise(a) for a, b in zip(earlier, later, strict=True)]

    return combine


def _by_rank(beats: Callable[[pl.Expr, pl.Expr], pl.Expr]) -> Callable[..., list[pl.Expr]]:
    """Like `_either`, where the second column settles a tie, whichever state came first."""

    def combine(earlier: Sequence[pl.Expr], later: Sequence[pl.Expr]) -> list[pl.Expr]:
        ties = (earlier[0] == later[0]) & beats(later[1], earlier[1])
        return _either(lambda a, b: beats(b, a) | ties)(earlier, later)

    return combine


def _merge_moments(count: pl.Expr, mean: pl.Expr, squares: pl.Expr) -> list[pl.Expr]:
    # Measured from one of the means, so that equal values have a spread of exactly zero.
    pivot = mean.max()
    merged = pivot + (count * (mean - pivot)).sum() / count.sum()
    return [count.sum(), merged, (squares + count * (mean - merged) ** 2).sum()]


def _combine_moments(earlier: Sequence[pl.Expr], later: Sequence[pl.Expr]) -> list[pl.Expr]:
    count, other = earlier[0].fill_null(0), later[0].fill_null(0)
    step, share = later[1] - earlier[1], other / (count + other)
    mean = pl.coalesce(earlier[1] + step * share, earlier[1], later[1])
    between = (step * step * count * share).fill_null(0)
    return [count + other, mean, earlier[2].fill_null(0) + later[2].fill_null(0) + between]


def _merge_pairs(count: pl.Expr, *state: pl.Expr) -> list[pl.Expr]:
    means, distances = [], []
    for anchor, offset in (state[:2], state[2:4]):
        own = anchor - anchor.max() + offset
        mean = (count * own).sum() / count.sum().clip(lower_bound=1)
        means += [anchor.max(), mean]
        distances.append(own - mean)
    sums = zip(state[4:], _products(*distances), strict=True)
    return [count.sum(), *means, *((within + count * between).sum() for within, between in sums)]


def _combine_pairs(earlier: Sequence[pl.Expr], later: Sequence[pl.Expr]) -> list[pl.Expr]:
    count, other = earlier[0].fill_null(0), later[0].fill_null(0)
    share = other / (count + other)
    means, steps = [], []
    for at in (1, 3):
        steps.append(later[at] - earlier[at] + (later[at + 1] - earlier[at + 1]))
        own = pl.when(count > 0).then(earlier[at + 1]).otherwise(later[at + 1])
        means += [pl.coalesce(earlier[at], later[at]), own + (steps[-1] * share).fill_null(0)]
    sums = zip(earlier[5:], later[5:], _products(*steps), strict=True)
    totals = (pl.sum_horizontal(a, b, between * count * share) for a, b, between in sums)
    return [count + other, *means, *totals]


def _products(y: pl.Expr, x: pl.Expr) -> list[pl.Expr]:
    return [y * y, x * x, y * x]


SUM = Fold(lambda x: [x.sum()], lambda a, b: [a[0].fill_null(0) + b[0].fill_null(0)], "add")
LEAST = Fold(lambda x: [x.min()], _either(lambda a, b: b < a), "fmin")
GREATEST = Fold(lambda x: [x.max()], _either(lambda a, b: b > a), "maximum")
GREATEST_FLOAT = Fold(lambda x: [x.nan_max()], GREATEST.combine, "maximum")
"""NaN is greater than any number, as it is in comparisons."""

FIRST = Fold(
    lambda at, x: [at.min(), x.min_by(at)], _either(lambda a, b: b < a), "fmin", picks=True
)
"""The value at the least position. A NULL position is passed over."""
LAST = Fold(
    lambda at, x: [at.max(), x.max_by(at)], _either(lambda a, b: b > a), "maximum", picks=True
)
AT_LEAST = Fold(
    lambda rank, at, x: [rank.min(), *FIRST.merge(pl.when(rank == rank.min()).then(at), x)],
    _by_rank(lambda a, b: a < b),
    "fmin",
    picks=True,
)
"""The value with the least rank, and of those that tie the one at the least position."""
AT_GREATEST = Fold(
    lambda rank, at, x: [rank.max(), *LAST.merge(pl.when(rank == rank.max()).then(at), x)],
    _by_rank(lambda a, b: a > b),
    "maximum",
    picks=True,
)
MOMENTS = Fold(_merge_moments, _combine_moments)
"""A count, a mean, and the sum of squared distances from it."""
PAIRS = Fold(_merge_pairs, _combine_pairs)
"""A count, the means of `y` and `x`, and the sums of the products of distances: yy, xx and yx.

A mean is one of the values and an offset from it, which keeps all digits of a trend over epochs.
"""
