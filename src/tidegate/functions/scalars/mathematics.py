"""Functions of real numbers."""

from __future__ import annotations

import math
from collections.abc import Callable

from tidegate.functions.definition import ScalarFunction, define
from tidegate.functions.floats import by_numpy, divided
from tidegate.functions.forms import DECIMAL, Failure, Form, Rewrite, Site, constant, first_type
from tidegate.functions.lazy import pl
from tidegate.functions.scalars.arithmetic import NO_OPPOSITE
from tidegate.plan.expressions import Literal
from tidegate.plan.types import BIGINT, BOOLEAN, DOUBLE, INTERVAL

EARTH_RADIUS_METRES = 6_371_008.8

_NOT_POSITIVE = Failure("logarithm of zero or a negative number", lambda _, x: x <= 0)
_BEYOND_ONE = Failure(
    "the number is not between -1 and 1", lambda _, x: (x.abs() > 1) & ~x.is_nan()
)
_OVERFLOW = Failure(
    "the result is too large for a DOUBLE",
    lambda site, *xs: site.result.is_infinite() & pl.all_horizontal(x.is_finite() for x in xs),
)


def _real(name: str, summary: str, method: str, *fails: Failure, also: str = "") -> ScalarFunction:
    form = Form([DOUBLE], DOUBLE, lambda _, x: getattr(x, method)(), fails, inline=True)
    return define(f"{name}(x)", summary, form, also=also)


def _test(name: str, summary: str, test: Callable[[pl.Expr], pl.Expr], also: str) -> ScalarFunction:
    form = Form([DOUBLE], BOOLEAN, lambda _, x: test(x), inline=True)
    return define(f"{name}(x)", summary, form, also=also)


def _distance(_: Site, *degrees: pl.Expr) -> pl.Expr:
    lat1, lon1, lat2, lon2 = (angle.radians() for angle in degrees)
    north, east = ((lat2 - lat1) / 2).sin().pow(2), ((lon2 - lon1) / 2).sin().pow(2)
    haversine = north + lat1.cos() * lat2.cos() * east
    return 2 * EARTH_RADIUS_METRES * haversine.clip(0, 1).sqrt().arcsin()


FUNCTIONS = (
    define(
        "abs(x)",
        "The absolute value of a number or an interval.",
        Form([BIGINT], BIGINT, lambda _, x: x.abs(), [NO_OPPOSITE], inline=True),
        *(
            Form([t], first_type, lambda _, x: x.abs(), inline=True)
            for t in (DECIMAL, DOUBLE, INTERVAL)
        ),
    ),
    define(
        "sign(x)",
        "-1, 0 or 1.",
        *(Form([t], t, lambda _, x: x.sign(), inline=True) for t in (BIGINT, DOUBLE)),
        also="signum",
    ),
    _real(
        "sqrt",
        "The square root.",
        "sqrt",
        Failure("square root of a negative number", lambda _, x: x < 0),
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
                Failure("division by zero", lambda _, x, y: (x == 0) & (y < 0)),
                Failure(
                    "fractional power of a negative number",
                    lambda _, x, y: (x < 0) & (y != y.floor()),
                    lambda _, y: constant(y) is None or not constant(y).is_integer(),
                ),
                _OVERFLOW,
            ],
        ),
        also="pow",
    ),
    _real("exp", "e to the power `x`.", "exp", _OVERFLOW),
    _real("ln", "The natural logarithm.", "log", _NOT_POSITIVE),
    define(
        "log([base, ]x)",
        "The logarithm, natural if there is no base.",
        Form([DOUBLE], DOUBLE, lambda _, x: x.log(), [_NOT_POSITIVE]),
        Form(
            [DOUBLE, DOUBLE],
            DOUBLE,
            lambda _, base, x: divided(by_numpy("log10", x), by_numpy("log10", base)),
            [
                Failure(_NOT_POSITIVE.reason, lambda site, b, x: (x <= 0) & b.is_not_null()),
                Failure(
                    "the base must be positive, and not 1",
                    lambda _, base, x: ((base <= 0) | (base == 1)) & x.is_not_null(),
                ),
            ],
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
            ),
        )
        for base in (10, 2)
    ),
    _real("sin", "The sine of an angle in radians.", "sin"),
    _real("cos", "The cosine.", "cos"),
    _real("tan", "The tangent.", "tan"),
    _real("cot", "The cotangent.", "cot", Failure("division by zero", lambda _, x: x == 0)),
    _real("asin", "The inverse sine, in radians.", "arcsin", _BEYOND_ONE),
    _real("acos", "The inverse cosine.", "arccos", _BEYOND_ONE),
    _real("atan", "The inverse tangent.", "arctan"),
    define(
        "atan2(y, x)",
        "The angle of the point (`x`, `y`), from -π to π.",
        Form([DOUBLE, DOUBLE], DOUBLE, lambda _, y, x: pl.arctan2(y, x)),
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
        Form([DOUBLE, DOUBLE], DOUBLE, lambda _, x, y: (x * x + y * y).sqrt()),
    ),
    _test("isnan", "Whether it is NaN.", lambda x: x.is_nan(), "is_nan"),
    _test("isinf", "Whether it is infinite.", lambda x: x.is_infinite(), "is_inf"),
    _test("isfinite", "Whether it is neither.", lambda x: x.is_finite(), "is_finite"),
    define(
        "nanvl(x, y)",
        "`y` if `x` is NaN, else `x`.",
        Form([DOUBLE, DOUBLE], DOUBLE, lambda _, x, y: pl.when(x.is_nan()).then(y).otherwise(x)),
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
                )
            ],
        ),
        also="haversine",
    ),
)
