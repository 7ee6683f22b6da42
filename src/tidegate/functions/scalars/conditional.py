"""Functions that choose among their arguments."""

from __future__ import annotations

from dataclasses import replace

from tidegate.functions.definition import define
from tidegate.functions.forms import ANY, SAME, Form, Many, Rewrite, Site, first_type
from tidegate.functions.lazy import pl
from tidegate.functions.literals import text
from tidegate.functions.scalars.comparisons import IS_NOT_NULL, of_plain_values, require_order
from tidegate.functions.sql.templates import Sql, SqlSite
from tidegate.plan.expressions import Case, Expression, Literal
from tidegate.plan.types import BLOB, BOOLEAN, DOUBLE


def _if(condition: Expression, then: Expression, otherwise: Expression | None = None) -> Case:
    return Case(((condition, then),), otherwise or Literal(None, then.type))


def _greatest(site: Site, *values: pl.Expr) -> pl.Expr:
    greatest = pl.max_horizontal(values)
    if site.call.type != DOUBLE:
        return greatest
    has_nan = pl.any_horizontal(value.is_nan() for value in values)
    return pl.when(has_nan).then(float("nan")).otherwise(greatest)


def _extreme(name: str) -> Sql:
    def sql(site: SqlSite, *values: str) -> str | None:
        if len(values) == 1:
            return values[0]
        if site.on_spark:
            return f"{name}({{all}})"
        if site.call.type == BLOB:
            return None
        # Flink gives NULL if any argument is.
        known = (
            x if site.constant(n) is not None else f"COALESCE({', '.join(values[n:] + values[:n])})"
            for n, x in enumerate(values)
        )
        return f"{name}({', '.join(known)})"

    return Sql(sql, widens=True)


FUNCTIONS = (
    define(
        "coalesce(x, ...)",
        "The first argument that is not NULL.",
        Form(
            [SAME, Many(SAME)],
            first_type,
            lambda _, *values: pl.coalesce(values),
            inline=True,
            stops_at_value=True,
            sql=Sql(lambda _, x, *more: "COALESCE({all})" if more else x, widens=True),
        ),
        also="ifnull nvl",
    ),
    define(
        "nullif(x, y)",
        "NULL if `x = y`, else `x`.",
        Form(
            [SAME, SAME],
            first_type,
            lambda _, x, y: pl.when(x.ne_missing(y)).then(x),
            sql=replace(of_plain_values("NULLIF({0}, {1})"), widens=False),
        ),
    ),
    define(
        "if(condition, x[, y])",
        "`x` if the condition is true, else `y` or NULL.",
        Rewrite([BOOLEAN, SAME], _if),
        Rewrite([BOOLEAN, SAME, SAME], _if),
        also="iff iif",
    ),
    define(
        "nvl2(test, x, y)",
        "`x` if `test` is not NULL, else `y`.",
        Rewrite([ANY, SAME, SAME], lambda test, x, y: _if(IS_NOT_NULL.call([test]), x, y)),
    ),
    define(
        "greatest(x, ...)",
        "The greatest argument that is not NULL.",
        Form(
            [SAME, Many(SAME)], first_type, _greatest, check=require_order, sql=_extreme("GREATEST")
        ),
    ),
    define(
        "least(x, ...)",
        "The least argument that is not NULL.",
        Form(
            [SAME, Many(SAME)],
            first_type,
            lambda _, *xs: pl.min_horizontal(xs),
            check=require_order,
            sql=_extreme("LEAST"),
        ),
    ),
    define("typeof(x)", "The name of the type.", Rewrite([ANY], lambda x: text(str(x.type)))),
)
