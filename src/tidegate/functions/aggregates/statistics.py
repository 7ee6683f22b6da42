"""The commonest value, and how two values vary together."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from tidegate.functions.aggregates import folds
from tidegate.functions.aggregates.definition import AggregateFunction, Typed
from tidegate.functions.aggregates.everyday import check_extreme
from tidegate.functions.aggregates.forms import Folded, Operands, Whole
from tidegate.functions.casts import coerce
from tidegate.functions.lazy import pl
from tidegate.functions.sql.templates import Sql
from tidegate.plan.types import DOUBLE


class _Sums(NamedTuple):
    """`yy`, `xx` and `yx` add up products of distances from the means: zero for a constant."""

    rows: pl.Expr
    y: pl.Expr
    y_offset: pl.Expr
    x: pl.Expr
    x_offset: pl.Expr
    yy: pl.Expr
    xx: pl.Expr
    yx: pl.Expr


def _ratio(top: pl.Expr, bottom: pl.Expr) -> pl.Expr:
    return pl.when(bottom > 0).then(top / bottom)


def _slope(of: _Sums) -> pl.Expr:
    return _ratio(of.yx, of.xx)


def _of_pairs(
    name: str, summary: str, formula: Callable[[_Sums], pl.Expr], on_spark: str = ""
) -> AggregateFunction:
    def form(of: Operands) -> Folded:
        has_both = of[0].is_not_null() & of[1].is_not_null()
        y, x = (pl.when(has_both).then(of[number]) for number in (0, 1))
        start = _Sums(has_both.cast(pl.Int64), y, y * 0, x, x * 0, y * 0, x * 0, y * 0 + x * 0)
        return Folded([(folds.PAIRS, *start)], lambda *sums: formula(_Sums(*sums)))

    return AggregateFunction(
        name,
        f"{name}(y, x)",
        summary,
        (2, 2),
        lambda y, x: Typed([coerce(y, DOUBLE), coerce(x, DOUBLE)], DOUBLE),
        form,
        sql=Sql(spark=on_spark or f"@{name}({{all}})"),
    )


FUNCTIONS = (
    AggregateFunction(
        "mode",
        "mode(x)",
        "The commonest value; of several, the least.",
        (1, 1),
        check_extreme,
        lambda of: Whole(of[0].drop_nulls().mode().min()),
        sql=Sql(spark="@mode({0}, true)"),
        keeps_rows=True,
    ),
    _of_pairs(
        "corr",
        "Pearson's correlation, over the rows that have both; NULL if either is constant.",
        lambda of: _ratio(of.yx, (of.yy * of.xx).sqrt()),
        "try_divide(@regr_sxy({all}), sqrt(@regr_syy({all}) * @regr_sxx({all})))",
    ),
    _of_pairs(
        "covar_samp",
        "The covariance of a sample.",
        lambda of: _ratio(of.yx, of.rows - 1),
    ),
    _of_pairs(
        "covar_pop",
        "The covariance of a whole population.",
        lambda of: _ratio(of.yx, of.rows),
    ),
    _of_pairs(
        "regr_slope",
        "The slope of the least-squares line. `regr_slope(v, epoch(ts))` is a trend per second.",
        _slope,
    ),
    _of_pairs(
        "regr_intercept",
        "The value of that line where `x` is 0.",
        lambda of: of.y + of.y_offset - _slope(of) * (of.x + of.x_offset),
    ),
)
