"""Extremes, spreads and percentiles."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from tidegate.functions.aggregates import folds
from tidegate.functions.aggregates.definition import AggregateFunction, Typed, constant
from tidegate.functions.aggregates.forms import Folded, Operands, Whole
from tidegate.functions.aggregates.sums import counted, of_doubles
from tidegate.functions.casts import cast, coerce
from tidegate.functions.lazy import pl
from tidegate.functions.scalars.comparisons import require_order
from tidegate.functions.sql.templates import AggregateSite, Sql
from tidegate.plan import types
from tidegate.plan.expressions import Expression, Literal
from tidegate.plan.types import BIGINT, BOOLEAN, DOUBLE


def with_an_order(x: Expression) -> Expression:
    require_order(x)
    return cast(x, BIGINT) if x.type == types.NULL else x


def check_extreme(x: Expression) -> Typed:
    x = with_an_order(x)
    return Typed([x], x.type)


def _least(of: Operands) -> Folded:
    return Folded([(folds.LEAST, of[0])], lambda least: least)


def _greatest(of: Operands) -> Folded:
    fold = folds.GREATEST_FLOAT if of.call.type == DOUBLE else folds.GREATEST
    return Folded([(fold, of[0])], lambda greatest: greatest)


def _spread(*, sample: bool, root: bool) -> Callable[[Operands], Folded]:
    def finish(count: pl.Expr, _mean: pl.Expr, squares: pl.Expr) -> pl.Expr:
        variance = pl.when(count > int(sample)).then(squares / (count - int(sample)))
        return variance.sqrt() if root else variance

    return lambda of: Folded([(folds.MOMENTS, counted(of[0])[1], of[0], of[0] * 0)], finish)


def _spread_sql(name: str) -> Sql:
    """Flink gets that of a constant wrong, and can give NaN with OVER."""

    def sql(site: AggregateSite, x: str) -> str | None:
        is_sound = site.call.columns and site.frame is None
        return f"@{name}({x})" if site.on_spark or is_sound else None

    return Sql(sql)


def _check_percentile(x: Expression, fraction: Expression, *, exact: bool = False) -> Typed:
    share = constant(fraction, float, lambda value: 0 <= value <= 1, "a number from 0 to 1")
    x = with_an_order(x) if exact else coerce(x, DOUBLE)
    return Typed([x], x.type, {"fraction": share})


def _percentile(of: Operands) -> Whole:
    fraction = of.option("fraction")
    return Whole(of[0].quantile(fraction, "linear"), place=lambda count: (count - 1) * fraction)


def _discrete_percentile(of: Operands) -> Whole:
    def place(count: pl.Expr) -> pl.Expr:
        # Rounded first, since 10 * 0.7 is a little over 7 in floating point.
        number: pl.Expr = (count * of.option("fraction")).round(9).ceil().cast(pl.Int64)
        return (number - 1).clip(lower_bound=0)

    return Whole(of[0].sort(nulls_last=True).get(place(of[0].count())), place=place)


def _discrete_percentile_on_spark(site: AggregateSite, x: str) -> str:
    place = f"greatest(ceil(round(@count({x}) * {site.option('fraction')}D, 9)), 1)"
    return f"try_element_at(array_sort(@collect_list({x})), CAST({place} AS INT))"


_PERCENTILE_SQL = Sql(
    lambda site, x: f"@PERCENTILE({x}, {site.of(Literal(site.option('fraction'), DOUBLE))})"
)
_MIN = AggregateFunction(
    "min",
    "min(x)",
    "The least value.",
    (1, 1),
    check_extreme,
    _least,
    distinct="changes nothing",
    sql=Sql("@MIN({0})"),
)
_STDDEV = AggregateFunction(
    "stddev",
    "stddev(x)",
    "The standard deviation of a sample; NULL for one value.",
    (1, 1),
    of_doubles,
    _spread(sample=True, root=True),
    aliases=("stddev_samp",),
    sql=_spread_sql("STDDEV_SAMP"),
    distinct="matters",
)
_PERCENTILE = AggregateFunction(
    "percentile",
    "percentile(x, fraction)",
    "The exact percentile, between neighbouring values: `percentile(x, 0.95)`.",
    (2, 2),
    _check_percentile,
    _percentile,
    sql=_PERCENTILE_SQL,
    aliases=("percentile_cont", "quantile_cont", "percentile_approx", "approx_percentile"),
    distinct="matters",
    keeps_rows=True,
)


def _check_condition(x: Expression) -> Typed:
    return Typed([coerce(x, BOOLEAN)], BOOLEAN)


FUNCTIONS = (
    _MIN,
    _MIN.renamed("max", "max(x)", "The greatest value.", form=_greatest, sql=Sql("@MAX({0})")),
    _MIN.renamed(
        "bool_and",
        "bool_and(condition)",
        "Whether it is true in every row.",
        check=_check_condition,
        aliases=("every",),
        sql=Sql("@MIN({0})"),
    ),
    _MIN.renamed(
        "bool_or",
        "bool_or(condition)",
        "Whether it is true in any row.",
        check=_check_condition,
        form=_greatest,
        sql=Sql("@MAX({0})"),
    ),
    _STDDEV,
    _STDDEV.renamed(
        "stddev_pop",
        "stddev_pop(x)",
        "The standard deviation of a whole population.",
        form=_spread(sample=False, root=True),
        sql=_spread_sql("STDDEV_POP"),
    ),
    _STDDEV.renamed(
        "variance",
        "variance(x)",
        "The variance of a sample; NULL for one value.",
        form=_spread(sample=True, root=False),
        sql=_spread_sql("VAR_SAMP"),
        aliases=("var_samp",),
    ),
    _STDDEV.renamed(
        "var_pop",
        "var_pop(x)",
        "The variance of a whole population.",
        form=_spread(sample=False, root=False),
        sql=_spread_sql("VAR_POP"),
    ),
    _PERCENTILE,
    _PERCENTILE.renamed(
        "percentile_disc",
        "percentile_disc(x, fraction)",
        "The least value that this fraction of the values does not exceed.",
        check=partial(_check_percentile, exact=True),
        form=_discrete_percentile,
        sql=Sql(spark=_discrete_percentile_on_spark),
        aliases=("quantile_disc",),
    ),
    _PERCENTILE.renamed(
        "median",
        "median(x)",
        "The middle value, or the mean of the middle two.",
        arity=(1, 1),
        check=lambda x: Typed([coerce(x, DOUBLE)], DOUBLE, {"fraction": 0.5}),
        sql=_PERCENTILE_SQL,
    ),
)
