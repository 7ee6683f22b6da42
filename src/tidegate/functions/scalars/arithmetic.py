"""The arithmetic operators, on numbers and on times."""

from __future__ import annotations

import operator
from collections.abc import Callable
from decimal import Decimal
from functools import partial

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
from tidegate.functions.lazy import pl
from tidegate.functions.literals import INTEGER_RANGES, bounds, result_bounds, whole_digits, within
from tidegate.functions.scalars.arithmetic_sql import (
    CAREFULLY,
    NO_DECIMAL_ON_FLINK,
    division,
    division_on_flink,
    exact_sql,
    keeping_digits,
)
from tidegate.functions.scalars.time_operators import BETWEEN_TIMES, RATIO, on_times, scaled
from tidegate.functions.sql.templates import Sql, if_fallible, no_result
from tidegate.plan.expressions import Expression, Literal
from tidegate.plan.types import (
    BIGINT,
    DOUBLE,
    INTERVAL,
    MAX_DECIMAL_DIGITS,
    TIMESTAMP,
)

_Operation = Callable[["pl.Expr", "pl.Expr"], "pl.Expr"]
_LEAST = INTEGER_RANGES[BIGINT][0]

BY_ZERO = Failure(
    "division by zero",
    lambda _, x, y: x.is_not_null() & (y == 0),
    unless_constant(1, bool),
    Sql("{1} = 0 AND {0} IS NOT NULL"),
)
NO_OPPOSITE = Failure(
    "integer overflow",
    lambda _, x: x == _LEAST,
    lambda x: bounds(x)[0] == _LEAST,
    Sql(f"{{0}} = {_LEAST}"),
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
        "integer overflow",
        wrapped,
        lambda x, y: not within(result_bounds(symbol, x, y), BIGINT),
        Sql(no_result, flink=f"CAST({{0}} AS DECIMAL(19, 0)) {symbol} {{1}} <> {{result}}"),
    )
    too_long = Failure(
        "DECIMAL overflow",
        possible=lambda x, y: sum(digits(x, y)) > MAX_DECIMAL_DIGITS,
        sql=Sql(no_result, flink=NO_DECIMAL_ON_FLINK),
    )
    plain, careful = f"{{0}} {symbol} {{1}}", f"{CAREFULLY[symbol]}({{all}})"
    whole = Sql(plain, spark=if_fallible(careful, plain), widens=True)
    exact = exact_sql(symbol, digits, spare=symbol == "*")
    return [
        Form(
            [BIGINT, BIGINT],
            BIGINT,
            lambda _, x, y: apply(x, y),
            [overflow],
            inline=True,
            sql=whole,
        ),
        Form(
            [DECIMAL, DECIMAL],
            lambda x, y: decimal_type(*digits(x, y)),
            exactly,
            [too_long],
            sql=exact,
        ),
        Form(
            [DOUBLE, DOUBLE],
            DOUBLE,
            lambda _, x, y: apply(x, y),
            inline=True,
            sql=Sql(plain, widens=True),
        ),
    ]


def _missing_digits(site: Site, index: int) -> int:
    return as_decimal(site.call.type).scale - as_decimal(site.type_of(index)).scale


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
    Form(
        [BIGINT],
        BIGINT,
        lambda _, x: 0 - x,
        [NO_OPPOSITE],
        inline=True,
        sql=Sql("0 - {0}", spark=if_fallible("try_subtract(0, {0})", "-{0}")),
    ),
    *(
        Form([type_], first_type, lambda _, x: -x, inline=True, sql=keeping_digits("-{0}"))
        for type_ in (DECIMAL, DOUBLE, INTERVAL)
    ),
)
PLUS: ScalarFunction = define(
    "x + y",
    "Adds numbers, an interval to a time or an interval, or days to a date.",
    *_on_numbers("+", operator.add),
    *on_times("+", operator.add),
    Rewrite([INTERVAL, TIMESTAMP], lambda length, time: PLUS.call([time, length])),
)
MINUS = define(
    "x - y",
    "Subtracts. Two timestamps give an interval, and two dates a number of days.",
    *_on_numbers("-", operator.sub),
    *on_times("-", operator.sub),
    *BETWEEN_TIMES,
)
TIMES: ScalarFunction = define(
    "x * y",
    "Multiplies numbers, or an interval by a number.",
    *_on_numbers("*", operator.mul),
    scaled(operator.mul, "{} * {}"),
    Rewrite([DOUBLE, INTERVAL], lambda factor, length: TIMES.call([length, factor])),
)
DIVIDE = define(
    "x / y",
    "Divides, and never truncates: numbers give a DOUBLE. An interval divides by either.",
    Form(
        [DOUBLE, DOUBLE],
        DOUBLE,
        lambda _, x, y: divided(x, y),
        [BY_ZERO],
        sql=division("/", "try_divide({all})"),
    ),
    RATIO,
    scaled(divided, "try_divide({}, {})"),
)

FUNCTIONS = (
    PLUS,
    MINUS,
    TIMES,
    DIVIDE,
    define(
        "x % y",
        "The remainder, with the sign of `x`.",
        Form(
            [BIGINT, BIGINT],
            BIGINT,
            lambda _, x, y: _remainder(x, y),
            [BY_ZERO],
            sql=division("%", "try_mod({all})"),
        ),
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
            sql=exact_sql("%", _remainder_digits, strict=True),
        ),
        Form(
            [DOUBLE, DOUBLE],
            DOUBLE,
            lambda _, x, y: by_numpy("fmod", x, y),
            [BY_ZERO],
            sql=division("%", "try_mod({all})", on_flink=False),
        ),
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
                    Sql(f"{{0}} = {_LEAST} AND {{1}} = -1"),
                ),
            ],
            sql=Sql(
                spark=if_fallible(
                    "CASE {1} WHEN -1 THEN try_subtract(0, {0}) ELSE {0} DIV NULLIF({1}, 0) END",
                    "{0} DIV {1}",
                ),
                flink=partial(division_on_flink, "/"),
            ),
        ),
    ),
    define(
        _NEGATE.signature,
        _NEGATE.summary,
        *(Rewrite(form.parameters, _negated) for form in _NEGATE.forms),
        also="negative",
    ),
)
