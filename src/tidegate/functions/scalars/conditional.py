"""Functions that choose among their arguments."""

from __future__ import annotations

from tidegate.functions.definition import define
from tidegate.functions.forms import ANY, SAME, Form, Many, Rewrite, Site, first_type
from tidegate.functions.lazy import pl
from tidegate.functions.literals import text
from tidegate.functions.scalars.comparisons import IS_NOT_NULL, require_order
from tidegate.plan.expressions import Case, Expression, Literal
from tidegate.plan.types import BOOLEAN, DOUBLE


def _if(condition: Expression, then: Expression, otherwise: Expression | None = None) -> Case:
    return Case(((condition, then),), otherwise or Literal(None, then.type))


def _greatest(site: Site, *values: pl.Expr) -> pl.Expr:
    greatest = pl.max_horizontal(values)
    if site.call.type != DOUBLE:
        return greatest
    has_nan = pl.any_horizontal(value.is_nan() for value in values)
    return pl.when(has_nan).then(float("nan")).otherwise(greatest)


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
        ),
        also="ifnull nvl",
    ),
    define(
        "nullif(x, y)",
        "NULL if `x = y`, else `x`.",
        Form([SAME, SAME], first_type, lambda _, x, y: pl.when(x.ne_missing(y)).then(x)),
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
        Form([SAME, Many(SAME)], first_type, _greatest, check=require_order),
    ),
    define(
        "least(x, ...)",
        "The least argument that is not NULL.",
        Form(
            [SAME, Many(SAME)],
            first_type,
            lambda _, *xs: pl.min_horizontal(xs),
            check=require_order,
        ),
    ),
    define("typeof(x)", "The name of the type.", Rewrite([ANY], lambda x: text(str(x.type)))),
)
