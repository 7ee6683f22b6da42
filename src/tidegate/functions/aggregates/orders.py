"""Aggregates that depend on the order of rows: the first, the best, and lists of all."""

from __future__ import annotations

from functools import partial

from tidegate.functions.aggregates import folds, sql_orders
from tidegate.functions.aggregates.definition import AggregateFunction, Typed, constant
from tidegate.functions.aggregates.everyday import with_an_order
from tidegate.functions.aggregates.folds import Fold
from tidegate.functions.aggregates.forms import Folded, Operands, Whole
from tidegate.functions.casts import cast
from tidegate.functions.lazy import pl
from tidegate.functions.sql.templates import Sql
from tidegate.plan.expressions import Expression
from tidegate.plan.types import STRING, ArrayType


def by_rank(fold: Fold, of: Operands) -> Folded:
    rank = pl.when(of[0].is_not_null()).then(of[1])
    state = (fold, rank, of.column("position"), of[0])
    return Folded([state], lambda best, _, x: pl.when(best.is_not_null()).then(x))


def check_ranked(x: Expression, rank: Expression) -> Typed:
    return Typed([x, with_an_order(rank)], x.type)


def by_position(fold: Fold, of: Operands) -> Folded:
    eligible = of[0] if of.option("ignore_nulls") else of.column("included")
    position = pl.when(eligible.is_not_null()).then(of.column("position"))
    return Folded([(fold, position, of[0])], lambda _, x: x, counts_rows=True)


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


FUNCTIONS = (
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
