"""Functions of real numbers."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable

from tidegate.functions.definition import ScalarFunction, define
from tidegate.functions.floats import by_numpy, divided
from tidegate.functions.forms import DECIMAL, Failure, Form, Rewrite, Site, constant, first_type
from tidegate.functions.lazy import pl
from tidegate.functions.scalars.arithmetic import NO_OPPOSITE
from tidegate.functions.scalars.arithmetic_sql import keeping_digits
from tidegate.functions.sql.templates import Sql, SqlSite, if_fallible
from tidegate.plan.expressions import Literal
from tidegate.plan.types import BIGINT, BOOLEAN, DOUBLE, INTERVAL

EARTH_RADIUS_METRES = 6_371_008.8

_FINITE = f"ABS({{}}) <= {sys.float_info.max:.16E}"
_ANGLE_ON_SPARK = (
    "CASE WHEN {0} = 0 AND string({1}) LIKE '-%' "
    "THEN IF(string({0}) = '-0.0', -pi(), pi()) ELSE atan2({all}) END"
)
"""Its own function takes -0.0 for 0.0."""
_CAREFUL_ABS = "CASE WHEN {0} < 0 THEN try_subtract(0, {0}) ELSE {0} END"
_NAN = Sql("{0} <> {0}", spark="isnan({0}) OR {0} <> {0}")
_INFINITE = Sql(f"NOT ({_FINITE.format('{0}')})", spark="abs({0}) = double('inf')")


def _overflowed(site: SqlSite, *operands: str) -> str:
    infinite = str(_INFINITE.spark if site.on_spark else _INFINITE.both).format("{result}")
    return " AND ".join([infinite, *map(_FINITE.format, operands)])


_NOT_POSITIVE = Failure(
    "logarithm of zero or a negative number", lambda _, x: x <= 0, sql=Sql("{0} <= 0")
)
_BEYOND_ONE = Failure(
    "the number is not between -1 and 1",
    lambda _, x: (x.abs() > 1) & ~x.is_nan(),
    sql=Sql("ABS({0}) > 1", spark="abs({0}) > 1 AND NOT isnan({0})"),
)
_OVERFLOW = Failure(
    "the result is too large for a DOUBLE",
    lambda site, *xs: site.result.is_infinite() & pl.all_horizontal(x.is_finite() for x in xs),
    sql=Sql(_overflowed),
)


def _real(name: str, summary: str, method: str, *fails: Failure, also: str = "") -> ScalarFunction:
    written = f"{name.upper()}({{0}})"
    sql = Sql(spark=written) if name == "cbrt" else Sql(written)
    form = Form([DOUBLE], DOUBLE, lambda _, x: getattr(x, method)(), fails, inline=True, sql=sql)
    return define(f"{name}(x)", summary, form, also=also)


def _test(
    name: str, summary: str, test: Callable[[pl.Expr], pl.Expr], also: str, sql: Sql
) -> ScalarFunction:
    form = Form([DOUBLE], BOOLEAN, lambda _, x: test(x), inline=True, sql=sql)
    return define(f"{name}(x)", summary, form, also=also)


def _distance(_: Site, *degrees: pl.Expr) -> pl.Expr:
    lat1, lon1, lat2, lon2 = (angle.radians() for angle in degrees)
    north, east = ((lat2 - lat1) / 2).sin().pow(2), ((lon2 - lon1) / 2).sin().pow(2)
    haversine = north + lat1.cos() * lat2.cos() * east
    return 2 * EARTH_RADIUS_METRES * haversine.clip(0, 1).sqrt().arcsin()


def _power_in_sql(site: SqlSite, x: str, y: str) -> str:
    if not site.on_spark or (site.constant(1) is not None and math.isfinite(site.constant(1))):
        return "POWER({all})"
    # Java gives NaN for these.
    is_one = f"{x} = 1 AND {y} IS NOT NULL OR {x} = -1 AND abs({y}) = double('inf')"
    return f"CASE WHEN {is_one} THEN 1D ELSE power({x}, {y}) END"


def _distance_in_sql(_: SqlSite, *degrees: str) -> str:
    lat1, lon1, lat2, lon2 = (f"RADIANS({angle})" for angle in degrees)
    north, east = (f"POWER(SIN(({b} - {a}) / 2), 2)" for a, b in ((lat1, lat2), (lon1, lon2)))
    h = f"{north} + COS({lat1}) * COS({lat2}) * {east}"
    within = f"CASE WHEN {h} < 0 THEN 0 WHEN {h} > 1 AND {h} < 2 THEN 1 ELSE {h} END"
    return f"{2 * EARTH_RADIUS_METRES}E0 * ASIN(SQRT({within}))"


FUNCTIONS = (
    define(
        "abs(x)",
        "The absolute value of a number or an interval.",
        Form(
            [BIGINT],
            BIGINT,
            lambda _, x: x.abs(),
            [NO_OPPOSITE],
            inline=True,
            sql=Sql("ABS({0})", spark=if_fallible(_CAREFUL_ABS, "abs({0})")),
        ),
        *(
            Form([t], first_type, lambda _, x: x.abs(), inline=True, sql=keeping_digits("ABS({0})"))
            for t in (DECIMAL, DOUBLE, INTERVAL)
        ),
    ),
    define(
        "sign(x)",
        "-1, 0 or 1.",
        *(
            Form([t], t, lambda _, x: x.sign(), inline=True, sql=Sql("CAST(SIGN({0}) AS {type})"))
            for t in (BIGINT, DOUBLE)
        ),
        also="signum",
    ),
    _real(
        "sqrt",
        "The square root.",
        "sqrt",
        Failure("square root of a negative number", lambda _, x: x < 0, sql=Sql("{0} < 0")),
    ),
    _real("cbrt", "The cube root.", "cbrt"),
    define(
        "power(x, y)",
        "`x` to the power `y`, as a DOUBLE.",
        Form(
            [DOUBLE, DOUBLE],
            DOUBLE,
            lambda _, x, y: x.pow(y),
            [
                Failure(
                    "division by zero",
                    lambda _, x, y: (x == 0) & (y < 0),
                    sql=Sql("{0} = 0 AND {1} < 0"),
                ),
                Failure(
                    "fractional power of a negative number",
                    lambda _, x, y: (x < 0) & (y != y.floor()),
                    lambda _, y: constant(y) is None or not constant(y).is_integer(),
                    Sql("{0} < 0 AND {1} <> FLOOR({1})", spark="{0} < 0 AND {1} <> rint({1})"),
                ),
                _OVERFLOW,
            ],
            sql=Sql(_power_in_sql),
        ),
        also="pow",
    ),
    _real("exp", "e to the power `x`.", "exp", _OVERFLOW),
    _real("ln", "The natural logarithm.", "log", _NOT_POSITIVE),
    define(
        "log([base, ]x)",
        "The logarithm, natural if there is no base.",
        Form([DOUBLE], DOUBLE, lambda _, x: x.log(), [_NOT_POSITIVE], sql=Sql("LN({0})")),
        Form(
            [DOUBLE, DOUBLE],
            DOUBLE,
            lambda _, base, x: divided(by_numpy("log10", x), by_numpy("log10", base)),
            [
                Failure(
                    _NOT_POSITIVE.reason,
                    lambda site, b, x: (x <= 0) & b.is_not_null(),
                    sql=Sql("{1} <= 0 AND {0} IS NOT NULL"),
                ),
                Failure(
                    "the base must be positive, and not 1",
                    lambda _, base, x: ((base <= 0) | (base == 1)) & x.is_not_null(),
                    sql=Sql("({0} <= 0 OR {0} = 1) AND {1} IS NOT NULL"),
                ),
            ],
            sql=Sql("LOG10({1}) / LOG10({0})", spark="try_divide(log10({1}), log10({0}))"),
        ),
    ),
    *(
        define(
            f"log{base}(x)",
            f"The logarithm to base {base}.",
            Form(
                [DOUBLE],
                DOUBLE,
                lambda site, x: by_numpy(site.call.function.name, x),
                [_NOT_POSITIVE],
                sql=Sql(f"LOG{base}({{0}})"),
            ),
        )
        for base in (10, 2)
    ),
    _real("sin", "The sine of an angle in radians.", "sin"),
    _real("cos", "The cosine.", "cos"),
    _real("tan", "The tangent.", "tan"),
    _real(
        "cot",
        "The cotangent.",
        "cot",
        Failure("division by zero", lambda _, x: x == 0, sql=Sql("{0} = 0")),
    ),
    _real("asin", "The inverse sine, in radians.", "arcsin", _BEYOND_ONE),
    _real("acos", "The inverse cosine.", "arccos", _BEYOND_ONE),
    _real("atan", "The inverse tangent.", "arctan"),
    define(
        "atan2(y, x)",
        "The angle of the point (`x`, `y`), from -π to π.",
        Form(
            [DOUBLE, DOUBLE],
            DOUBLE,
            lambda _, y, x: pl.arctan2(y, x),
            sql=Sql("ATAN2({all})", spark=_ANGLE_ON_SPARK),
        ),
    ),
    _real("sinh", "The hyperbolic sine.", "sinh", _OVERFLOW),
    _real("cosh", "The hyperbolic cosine.", "cosh", _OVERFLOW),
    _real("tanh", "The hyperbolic tangent.", "tanh"),
    _real("degrees", "Radians to degrees.", "degrees"),
    _real("radians", "Degrees to radians.", "radians"),
    define("pi()", "π.", Rewrite([], lambda: Literal(math.pi, DOUBLE))),
    define("e()", "Euler's number.", Rewrite([], lambda: Literal(math.e, DOUBLE))),
    define(
        "hypot(x, y)",
        "The length of the vector (`x`, `y`).",
        Form(
            [DOUBLE, DOUBLE],
            DOUBLE,
            lambda _, x, y: (x * x + y * y).sqrt(),
            sql=Sql("SQRT({0} * {0} + {1} * {1})"),
        ),
    ),
    _test("isnan", "Whether it is NaN.", lambda x: x.is_nan(), "is_nan", _NAN),
    _test("isinf", "Whether it is infinite.", lambda x: x.is_infinite(), "is_inf", _INFINITE),
    _test(
        "isfinite",
        "Whether it is neither.",
        lambda x: x.is_finite(),
        "is_finite",
        Sql(_FINITE.format("{0}")),
    ),
    define(
        "nanvl(x, y)",
        "`y` if `x` is NaN, else `x`.",
        Form(
            [DOUBLE, DOUBLE],
            DOUBLE,
            lambda _, x, y: pl.when(x.is_nan()).then(y).otherwise(x),
            sql=Sql("{0}", spark="nanvl({all})"),
        ),
    ),
    define(
        "distance(lat1, lon1, lat2, lon2)",
        "Metres between two points given in degrees, along a sphere of the Earth's mean radius.",
        Form(
            [DOUBLE] * 4,
            DOUBLE,
            _distance,
            [
                Failure(
                    "a latitude is not between -90 and 90",
                    lambda site, a, _, b, __: (
                        ((a.abs() > 90) | (b.abs() > 90)) & site.result.is_not_null()
                    ),
                    sql=Sql(
                        "(ABS({0}) > 90 OR ABS({2}) > 90) AND {0} + {1} + {2} + {3} IS NOT NULL"
                    ),
                )
            ],
            sql=Sql(_distance_in_sql),
        ),
        also="haversine",
    ),
)
