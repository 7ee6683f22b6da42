"""The arithmetic operators, on numbers and on times."""

from __future__ import annotations

import operator
from collections.abc import Callable
from decimal import Decimal

from tidegate.diagnostics import mistake
from tidegate.functions.decimals import (
    add_digits,
    as_decimal,
    decimal_type,
    from_units,
    power_of_ten,
)
from tidegate.functions.definition import ScalarFunction, define
from tidegate.functions.floats import by_numpy, divided
from tidegate.functions.forms import (
    DECIMAL,
    Failure,
    Form,
    Rewrite,
    Site,
    constant,
    first_type,
    unless_constant,
)
from tidegate.functions.instants import DAY, FIRST_INSTANT, LAST_INSTANT, from_micros, micros
from tidegate.functions.lazy import pl
from tidegate.functions.literals import INTEGER_RANGES, bounds, result_bounds, whole_digits, within
from tidegate.plan.expressions import Expression, Literal
from tidegate.plan.types import (
    BIGINT,
    DATE,
    DOUBLE,
    INTERVAL,
    MAX_DECIMAL_DIGITS,
    TIME,
    TIMESTAMP,
    DataType,
)

_Operation = Callable[["pl.Expr", "pl.Expr"], "pl.Expr"]
_LEAST = INTEGER_RANGES[BIGINT][0]
_ALL_TIME = LAST_INSTANT - FIRST_INSTANT
_LONGEST_SAFE_SHIFT_DAYS = 36_600

OUT_OF_TIME = Failure("the time is outside the years 1 to 9999")
BY_ZERO = Failure(
    "division by zero", lambda _, x, y: x.is_not_null() & (y == 0), unless_constant(1, bool)
)
NO_OPPOSITE = Failure(
    "integer overflow", lambda _, x: x == _LEAST, lambda x: bounds(x)[0] == _LEAST
)


def _on_numbers(symbol: str, apply: _Operation) -> list[Form]:
    def wrapped(site: Site, x: pl.Expr, y: pl.Expr) -> pl.Expr:
        # A result that wrapped is a multiple of 2^64 away from its floating-point estimate.
        estimate = apply(x.cast(pl.Float64), y.cast(pl.Float64))
        return (estimate - site.result).abs() > 2.0**63

    def digits(x: Expression, y: Expression) -> tuple[int, int]:
        a, b = as_decimal(x.type), as_decimal(y.type)
        if symbol != "*":
            return max(whole_digits(a), whole_digits(b)) + 1, max(a.scale, b.scale)
        if a.scale + b.scale > MAX_DECIMAL_DIGITS:
            message = f"{a} * {b} has more than {MAX_DECIMAL_DIGITS} digits after the point"
            raise mistake(
                "bad-type", message, hint="cast one side to a smaller scale, or to DOUBLE"
            )
        return whole_digits(a) + whole_digits(b), a.scale + b.scale

    def exactly(site: Site, *operands: pl.Expr) -> pl.Expr:
        units, estimates = [], []
        for index, operand in enumerate(operands):
            short = 0 if symbol == "*" else _missing_digits(site, index)
            units.append(operand.to_physical() * power_of_ten(short))
            estimates.append(operand.to_physical().cast(pl.Float64) * 10.0**short)
        unwrapped = pl.when(apply(*estimates).abs() < 1.5e38).then(apply(*units))
        return from_units(site.share(unwrapped), site.call.type)

    overflow = Failure(
        "integer overflow", wrapped, lambda x, y: not within(result_bounds(symbol, x, y), BIGINT)
    )
    too_long = Failure(
        "DECIMAL overflow", possible=lambda x, y: sum(digits(x, y)) > MAX_DECIMAL_DIGITS
    )
    return [
        Form([BIGINT, BIGINT], BIGINT, lambda _, x, y: apply(x, y), [overflow], inline=True),
        Form([DECIMAL, DECIMAL], lambda x, y: decimal_type(*digits(x, y)), exactly, [too_long]),
        Form([DOUBLE, DOUBLE], DOUBLE, lambda _, x, y: apply(x, y), inline=True),
    ]


def _missing_digits(site: Site, index: int) -> int:
    return as_decimal(site.call.type).scale - as_decimal(site.type_of(index)).scale


def _on_times(apply: _Operation) -> list[Form]:
    def shift(site: Site, time: pl.Expr, length: pl.Expr) -> pl.Expr:
        if not site.call.fallible:
            return apply(time, length)
        return from_micros(apply(micros(time), micros(length).clip(-_ALL_TIME - 1, _ALL_TIME + 1)))

    def add_days(_: Site, day: pl.Expr, days: pl.Expr) -> pl.Expr:
        return from_micros(apply(micros(day), days.clip(-(10**7), 10**7)) * DAY).dt.date()

    def around_the_clock(_: Site, time: pl.Expr, length: pl.Expr) -> pl.Expr:
        moved = apply(micros(time) // 1000, micros(length) % DAY)
        return (moved % DAY * 1000).cast(pl.Time)

    far = unless_constant(1, lambda length: abs(length.days) < _LONGEST_SAFE_SHIFT_DAYS)
    return [
        Form([TIMESTAMP, INTERVAL], TIMESTAMP, shift, [Failure(OUT_OF_TIME.reason, possible=far)]),
        Form([DATE, BIGINT], DATE, add_days, [OUT_OF_TIME]),
        Form([TIME, INTERVAL], TIME, around_the_clock),
        _interval([INTERVAL, INTERVAL], lambda x, y: apply(micros(x).cast(pl.Int128), micros(y))),
    ]


def _interval(parameters: list[DataType], count: Callable[..., pl.Expr]) -> Form:
    """Return the form that gives an INTERVAL of so many microseconds."""
    return Form(
        parameters,
        INTERVAL,
        lambda _, x, y: count(x, y).cast(pl.Int64, strict=False).cast(pl.Duration("us")),
        [Failure("the interval is out of range")],
    )


def _remainder(x: pl.Expr, y: pl.Expr) -> pl.Expr:
    """Polars' own remainder has the sign of the divisor."""
    floored = x % y
    return pl.when((floored != 0) & ((x < 0) != (y < 0))).then(floored - y).otherwise(floored)


def _remainder_digits(x: Expression, y: Expression) -> tuple[int, int]:
    a, b = as_decimal(x.type), as_decimal(y.type)
    return max(whole_digits(a), whole_digits(b)), max(a.scale, b.scale)


def _decimal_remainder(site: Site, *operands: pl.Expr) -> pl.Expr:
    x, y = (
        site.share(add_digits(operand.to_physical(), _missing_digits(site, index)))
        for index, operand in enumerate(operands)
    )
    return from_units(site.share(_remainder(x, y)), site.call.type)


def _negated(x: Expression) -> Expression:
    value = constant(x)
    if value is None or value == _LEAST:
        return _NEGATE.call([x])
    return Literal(value.copy_negate() if isinstance(value, Decimal) else -value, x.type)


_NEGATE = define(
    "neg(x)",
    "`-x`.",
    Form([BIGINT], BIGINT, lambda _, x: 0 - x, [NO_OPPOSITE], inline=True),
    *(
        Form([type_], first_type, lambda _, x: -x, inline=True)
        for type_ in (DECIMAL, DOUBLE, INTERVAL)
    ),
)
PLUS: ScalarFunction = define(
    "x + y",
    "Adds numbers, an interval to a time or an interval, or days to a date.",
    *_on_numbers("+", operator.add),
    *_on_times(operator.add),
    Rewrite([INTERVAL, TIMESTAMP], lambda length, time: PLUS.call([time, length])),
)
MINUS = define(
    "x - y",
    "Subtracts. Two timestamps give an interval, and two dates a number of days.",
    *_on_numbers("-", operator.sub),
    *_on_times(operator.sub),
    Form([DATE, DATE], BIGINT, lambda _, x, y: micros(x) - micros(y), inline=True),
    Form([TIMESTAMP, TIMESTAMP], INTERVAL, lambda _, x, y: x - y, inline=True),
    Form([TIME, TIME], INTERVAL, lambda site, x, y: (x - y).cast(site.dtype), inline=True),
)
TIMES: ScalarFunction = define(
    "x * y",
    "Multiplies numbers, or an interval by a number.",
    *_on_numbers("*", operator.mul),
    _interval([INTERVAL, DOUBLE], lambda x, y: (micros(x) * y).round()),
    Rewrite([DOUBLE, INTERVAL], lambda factor, length: TIMES.call([length, factor])),
)
DIVIDE = define(
    "x / y",
    "Divides, and never truncates: numbers give a DOUBLE. An interval divides by either.",
    Form([DOUBLE, DOUBLE], DOUBLE, lambda _, x, y: divided(x, y), [BY_ZERO]),
    Form(
        [INTERVAL, INTERVAL],
        DOUBLE,
        lambda _, x, y: divided(micros(x), micros(y)),
        [
            Failure(
                BY_ZERO.reason,
                lambda site, x, y: BY_ZERO.when(site, x, micros(y)),
                BY_ZERO.possible,
            )
        ],
    ),
    _interval([INTERVAL, DOUBLE], lambda x, y: divided(micros(x), y).round()),
)

FUNCTIONS = (
    PLUS,
    MINUS,
    TIMES,
    DIVIDE,
    define(
        "x % y",
        "The remainder, with the sign of `x`.",
        Form([BIGINT, BIGINT], BIGINT, lambda _, x, y: _remainder(x, y), [BY_ZERO]),
        Form(
            [DECIMAL, DECIMAL],
            lambda x, y: decimal_type(*_remainder_digits(x, y)),
            _decimal_remainder,
            [
                BY_ZERO,
                Failure(
                    "DECIMAL overflow",
                    possible=lambda x, y: sum(_remainder_digits(x, y)) > MAX_DECIMAL_DIGITS,
                ),
            ],
        ),
        Form([DOUBLE, DOUBLE], DOUBLE, lambda _, x, y: by_numpy("fmod", x, y), [BY_ZERO]),
        also="mod",
    ),
    define(
        "div(x, y)",
        "Divides integers, and drops the fraction.",
        Form(
            [BIGINT, BIGINT],
            BIGINT,
            lambda _, x, y: (x - _remainder(x, y)) // y,
            [
                BY_ZERO,
                Failure(
                    "integer overflow",
                    lambda _, x, y: (x == _LEAST) & (y == -1),
                    lambda x, y: NO_OPPOSITE.possible(x) and bounds(y)[0] <= -1 <= bounds(y)[1],
                ),
            ],
        ),
    ),
    define(
        _NEGATE.signature,
        _NEGATE.summary,
        *(Rewrite(form.parameters, _negated) for form in _NEGATE.forms),
        also="negative",
    ),
)
