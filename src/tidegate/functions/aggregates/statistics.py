"""The commonest value, and how two values vary together."""

from __future__ import annotations

from collections.abc import Callable

from tidegate.functions.aggregates.definition import AggregateFunction, Typed
from tidegate.functions.aggregates.everyday import check_extreme
from tidegate.functions.aggregates.forms import Operands, Whole
from tidegate.functions.casts import coerce
from tidegate.functions.lazy import pl
from tidegate.functions.sql import Sql
from tidegate.plan.types import DOUBLE


def _products(y: pl.Expr, x: pl.Expr) -> pl.Expr:
    """The sum of the products of distances from the means: exactly zero for a constant."""
    y, x = y - y.min(), x - x.min()
    return ((y - y.mean()) * (x - x.mean())).sum()


def _ratio(top: pl.Expr, bottom: pl.Expr) -> pl.Expr:
    return pl.when(bottom > 0).then(top / bottom)


def _slope(y: pl.Expr, x: pl.Expr) -> pl.Expr:
    return _ratio(_products(y, x), _products(x, x))


def _of_pairs(
    name: str, summary: str, formula: Callable[[pl.Expr, pl.Expr], pl.Expr], on_spark: str = ""
) -> AggregateFunction:
    def form(of: Operands) -> Whole:
        both = pl.when(of[0].is_not_null() & of[1].is_not_null())
        return Whole(formula(both.then(of[0]), both.then(of[1])))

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
    ),
    _of_pairs(
        "corr",
        "Pearson's correlation, over the rows that have both; NULL if either is constant.",
        lambda y, x: _ratio(_products(y, x), (_products(y, y) * _products(x, x)).sqrt()),
        "try_divide(@regr_sxy({all}), sqrt(@regr_syy({all}) * @regr_sxx({all})))",
    ),
    _of_pairs(
        "covar_samp",
        "The covariance of a sample.",
        lambda y, x: _ratio(_products(y, x), x.count().cast(pl.Int64) - 1),
    ),
    _of_pairs(
        "covar_pop",
        "The covariance of a whole population.",
        lambda y, x: _ratio(_products(y, x), x.count()),
    ),
    _of_pairs(
        "regr_slope",
        "The slope of the least-squares line. `regr_slope(v, epoch(ts))` is a trend per second.",
        _slope,
    ),
    _of_pairs(
        "regr_intercept",
        "The value of that line where `x` is 0.",
        lambda y, x: y.mean() - _slope(y, x) * x.mean(),
    ),
)
