"""Extremes, spreads, percentiles and lists."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from tidegate.functions.aggregates import folds, sql_orders
from tidegate.functions.aggregates.definition import AggregateFunction, Typed, constant
from tidegate.functions.aggregates.folds import Fold
from tidegate.functions.aggregates.forms import Folded, Operands, Whole
from tidegate.functions.aggregates.sums import counted, of_doubles
from tidegate.functions.casts import cast, coerce
from tidegate.functions.lazy import pl
from tidegate.functions.scalars.comparisons import require_order
from tidegate.functions.sql.templates import AggregateSite, Sql
from tidegate.plan import types
from tidegate.plan.expressions import Expression, Literal
from tidegate.plan.types import BIGINT, BOOLEAN, DOUBLE, STRING, ArrayType


def _ordered(x: Expression) -> Expression:
    require_order(x)
    return cast(x, BIGINT) if x.type == types.NULL else x


def check_extreme(x: Expression) -> Typed:
    x = _ordered(x)
    return Typed([x], x.type)


def _least(of: Operands) -> Folded:
    return Folded([(folds.LEAST, of[0])], lambda least: least)


def _greatest(of: Operands) -> Folded:
    fold = folds.GREATEST_FLOAT if of.call.type == DOUBLE else folds.GREATEST
    return Folded([(fold, of[0])], lambda greatest: greatest)


def by_rank(fold: Fold, of: Operands) -> Folded:
    rank = pl.when(of[0].is_not_null()).then(of[1])
    state = (fold, rank, of.column("position"), of[0])
    return Folded([state], lambda best, _, x: pl.when(best.is_not_null()).then(x))


def check_ranked(x: Expression, rank: Expression) -> Typed:
    return Typed([x, _ordered(rank)], x.type)


def by_position(fold: Fold, of: Operands) -> Folded:
    eligible = of[0] if of.option("ignore_nulls") else of.column("included")
    position = pl.when(eligible.is_not_null()).then(of.column("position"))
    return Folded([(fold, position, of[0])], lambda _, x: x, counts_rows=True)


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
    x = _ordered(x) if exact else coerce(x, DOUBLE)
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


def in_order(of: Operands, value: pl.Expr, present: pl.Expr) -> pl.Expr:
    kept = present.is_not_null()
    return value.filter(kept).sort_by(of.column("position").filter(kept))


def unless_empty(values: pl.Expr) -> pl.Expr:
    return pl.when(values.list.len() > 0).then(values)


def _check_listagg(x: Expression, separator: Expression | None = None) -> Typed:
    between = "," if separator is None else constant(separator, str, lambda _: True, "a string")
    return Typed([cast(x, STRING)], STRING, {"separator": between})


def _listagg(of: Operands) -> Whole:
    separator = of.option("separator")
    return Whole(in_order(of, of[0], of[0]), lambda texts: unless_empty(texts).list.join(separator))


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
_FIRST = AggregateFunction(
    "first_value",
    "first_value(x)",
    "The value in the first row. In a group, or with IGNORE NULLS, the first that is not NULL.",
    (1, 1),
    lambda x, ignore_nulls: Typed([x], x.type, {"ignore_nulls": ignore_nulls}),
    partial(by_position, folds.FIRST),
    sql=sql_orders.at_end("min_by", "FIRST_VALUE"),
    aliases=("first", "any_value"),
    depends_on_order=True,
    can_ignore_nulls=True,
)
_MIN_BY = AggregateFunction(
    "min_by",
    "min_by(x, y)",
    "`x` in the first row with the least `y`, of those where neither is NULL.",
    (2, 2),
    check_ranked,
    partial(by_rank, folds.AT_LEAST),
    sql=sql_orders.at_rank("MIN"),
    aliases=("arg_min",),
    depends_on_order=True,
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
    _FIRST,
    _FIRST.renamed(
        "last_value",
        "last_value(x)",
        "The value in the last row. In a group, or with IGNORE NULLS, the last that is not NULL.",
        form=partial(by_position, folds.LAST),
        sql=sql_orders.at_end("max_by", "LAST_VALUE"),
        aliases=("last",),
    ),
    _MIN_BY,
    _MIN_BY.renamed(
        "max_by",
        "max_by(x, y)",
        "`x` in the last row with the greatest `y`, of those where neither is NULL.",
        form=partial(by_rank, folds.AT_GREATEST),
        sql=sql_orders.at_rank("MAX"),
        aliases=("arg_max",),
    ),
    AggregateFunction(
        "array_agg",
        "array_agg(x)",
        "All values, NULLs included, in the order of their rows.",
        (1, 1),
        lambda x: Typed([x], ArrayType(x.type)),
        lambda of: Whole(
            in_order(of, of[0], of.column("included")), unless_empty, counts_rows=True
        ),
        aliases=("collect_list", "list"),
        sql=Sql(spark=sql_orders.listed),
        distinct="matters",
        depends_on_order=True,
        keeps_rows=True,
    ),
    AggregateFunction(
        "listagg",
        "listagg(x[, separator])",
        "The values in the order of their rows, joined by the separator or by commas.",
        (1, 2),
        _check_listagg,
        _listagg,
        aliases=("string_agg", "group_concat"),
        sql=Sql(spark=sql_orders.joined),
        distinct="matters",
        depends_on_order=True,
        keeps_rows=True,
    ),
)
