"""Comparisons, and tests for NULL and truth."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

from tidegate.diagnostics import mistake
from tidegate.functions.definition import ScalarFunction, define
from tidegate.functions.forms import ANY, SAME, Form, Many, Rewrite, Site, constant
from tidegate.functions.lazy import pl, polars_types
from tidegate.functions.sql.templates import Sql, SqlSite
from tidegate.plan.expressions import Expression, Literal, Or
from tidegate.plan.types import BOOLEAN, NULL, ArrayType, StructType


def require_order(x: Expression, *_: Expression) -> None:
    if isinstance(x.type, ArrayType | StructType):
        message = f"values of type {x.type} have no order"
        raise mistake("type-mismatch", message, x.span, "compare their elements or fields")


def of_plain_values(template: str) -> Sql:
    """Flink compares the NULLs inside arrays and structures in its own way."""

    def on_flink(site: SqlSite, *_: str) -> str | None:
        return None if isinstance(site.type_of(0), ArrayType | StructType) else template

    return Sql(template, flink=on_flink, widens=True)


def _test(
    signature: str, summary: str, polars: Callable[..., Any], also: str = "", symbol: str = ""
) -> ScalarFunction:
    def compare(site: Site, x: pl.Expr, y: pl.Expr) -> Any:
        if site.type_of(0) == NULL:
            x, y = x.cast(pl.Boolean), y.cast(pl.Boolean)
        return polars(x, y)

    ordered = polars in (operator.lt, operator.le, operator.gt, operator.ge)
    check = require_order if ordered else lambda *_: None
    sql = of_plain_values(f"{{0}} {symbol or signature.split()[1]} {{1}}")
    form = Form([SAME, SAME], BOOLEAN, compare, check=check, inline=True, sql=sql)
    return define(signature, summary, form, also=also)


def _among_literals(site: Site, x: pl.Expr, *_: pl.Expr) -> pl.Expr:
    values = [constant(argument) for argument in site.call.arguments[1:]]
    known = pl.Series(values, dtype=polars_types.polars_type(site.type_of(0))).drop_nulls()
    found = x.is_in(pl.lit(known.implode()).first())
    return found if len(known) == len(values) else found | pl.lit(None, pl.Boolean)


def _among_in_sql(site: SqlSite, x: str, *values: str) -> str:
    known = [value for n, value in enumerate(values, start=1) if site.constant(n) is not None]
    found = [f"{x} IN ({', '.join(known)})"] if known else []
    return " OR ".join(found + ["CAST(NULL AS BOOLEAN)"] * (len(known) < len(values)))


def _among(x: Expression, *values: Expression) -> Expression:
    """Literals are looked up together, and each other value is compared on its own."""
    plain = x.type != NULL and not isinstance(x.type, ArrayType | StructType)
    listed = [value for value in values if plain and isinstance(value, Literal)]
    terms = [EQUALS.call([x, v]) for v in values if not (plain and isinstance(v, Literal))]
    if listed:
        terms.append(_IN_LITERALS.build([x, *listed], None))
    return Or(tuple(terms)) if len(terms) > 1 else terms[0]


_IN_LITERALS = Form(
    [SAME, Many(SAME)],
    BOOLEAN,
    _among_literals,
    inline=True,
    name="in",
    sql=Sql(_among_in_sql, widens=True),
)
EQUALS = _test(
    "x = y", "Equal. NaN equals itself, and is above every other number.", operator.eq, "=="
)
IS_NOT_NULL = define(
    "is_not_null(x)",
    "`x IS NOT NULL`.",
    Form([ANY], BOOLEAN, lambda _, x: x.is_not_null(), inline=True, sql=Sql("{0} IS NOT NULL")),
    also="isnotnull",
)

FUNCTIONS = (
    EQUALS,
    _test("x <> y", "Not equal.", operator.ne, "!="),
    _test("x < y", "Less. Strings are ordered by code point.", operator.lt),
    _test("x <= y", "Less or equal.", operator.le),
    _test("x > y", "Greater.", operator.gt),
    _test("x >= y", "Greater or equal.", operator.ge),
    _test(
        "is_distinct_from(x, y)",
        "`x IS DISTINCT FROM y`: not equal, where NULL equals NULL.",
        lambda x, y: x.ne_missing(y),
        symbol="IS DISTINCT FROM",
    ),
    _test(
        "is_not_distinct_from(x, y)",
        "`x IS NOT DISTINCT FROM y`: equal, where NULL equals NULL.",
        lambda x, y: x.eq_missing(y),
        symbol="IS NOT DISTINCT FROM",
    ),
    define(
        "in(x, value, ...)",
        "`x IN (value, ...)`. NULL if no value matches and one is NULL.",
        Rewrite([SAME, SAME, Many(SAME)], _among),
    ),
    define(
        "not(x)",
        "`NOT x`.",
        Form([BOOLEAN], BOOLEAN, lambda _, x: ~x, inline=True, sql=Sql("NOT {0}")),
    ),
    define(
        "is_null(x)",
        "`x IS NULL`.",
        Form([ANY], BOOLEAN, lambda _, x: x.is_null(), inline=True, sql=Sql("{0} IS NULL")),
        also="isnull",
    ),
    IS_NOT_NULL,
    define(
        "is_true(x)",
        "`x IS TRUE`. Never NULL.",
        Form(
            [BOOLEAN], BOOLEAN, lambda _, x: x.fill_null(False), inline=True, sql=Sql("{0} IS TRUE")
        ),
    ),
    define(
        "is_false(x)",
        "`x IS FALSE`. Never NULL.",
        Form(
            [BOOLEAN],
            BOOLEAN,
            lambda _, x: ~x.fill_null(True),
            inline=True,
            sql=Sql("{0} IS FALSE"),
        ),
    ),
)
