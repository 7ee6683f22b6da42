"""Operations on the 64 bits of an integer, for the registers and status words of devices."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

from tidegate.functions.definition import ScalarFunction, define
from tidegate.functions.forms import Failure, Form, Site, unless_constant
from tidegate.functions.lazy import pl
from tidegate.functions.literals import bounds, within
from tidegate.plan.expressions import Expression
from tidegate.plan.types import BIGINT, DOUBLE


def _count_from(least: int) -> Failure:
    return Failure(
        f"the number of bits is not between {least} and 63",
        lambda _, x, n: x.is_not_null() & ~n.is_between(least, 63),
        unless_constant(1, lambda n: least <= n <= 63),
    )


def _two_to(n: pl.Expr) -> pl.Expr:
    return pl.lit(pl.Series([2**k for k in range(64)], dtype=pl.Int128)).gather(n.clip(0, 63))


def _shift_right(x: pl.Expr, n: pl.Expr) -> pl.Expr:
    return (x.cast(pl.Int128) // _two_to(n)).cast(pl.Int64)


def _shift_can_overflow(x: Expression, n: Expression) -> bool:
    most = min(max(bounds(n)[1], 0), 63)
    return not within((bounds(x)[0] << most, bounds(x)[1] << most), BIGINT)


def _to_signed(_: Site, x: pl.Expr, bits: pl.Expr) -> pl.Expr:
    half = _two_to(bits - 1)
    return ((x.cast(pl.Int128) + half) % (half * 2) - half).cast(pl.Int64, strict=False)


def _bitwise(
    name: str, summary: str, apply: Callable[[Any, Any], Any], also: str
) -> ScalarFunction:
    form = Form([BIGINT, BIGINT], BIGINT, lambda _, x, y: apply(x, y), inline=True)
    return define(f"{name}(x, y)", summary, form, also=also)


FUNCTIONS = (
    _bitwise("bitand", "The bits that are set in both.", operator.and_, "& bit_and bitwise_and"),
    _bitwise("bitor", "The bits that are set in either.", operator.or_, "| bit_or bitwise_or"),
    _bitwise("bitxor", "The bits that differ.", operator.xor, "xor bit_xor bitwise_xor"),
    define(
        "bitnot(x)",
        "Every bit inverted.",
        Form([BIGINT], BIGINT, lambda _, x: -1 - x, inline=True),
        also="~ bit_not bitwise_not",
    ),
    define(
        "shiftleft(x, n)",
        "`x` times 2 to the power `n`.",
        Form(
            [BIGINT, BIGINT],
            BIGINT,
            lambda _, x, n: (x.cast(pl.Int128) * _two_to(n)).cast(pl.Int64, strict=False),
            [_count_from(0), Failure("integer overflow", possible=_shift_can_overflow)],
        ),
        also="<< shift_left",
    ),
    define(
        "shiftright(x, n)",
        "Drops the lowest `n` bits, and keeps the sign.",
        Form([BIGINT, BIGINT], BIGINT, lambda _, x, n: _shift_right(x, n), [_count_from(0)]),
        also=">> shift_right",
    ),
    define(
        "get_bit(x, n)",
        "Bit `n`, as 0 or 1. The lowest is bit 0.",
        Form([BIGINT, BIGINT], BIGINT, lambda _, x, n: _shift_right(x, n) % 2, [_count_from(0)]),
        also="getbit bit_get",
    ),
    define(
        "bit_count(x)",
        "How many bits are set.",
        Form([BIGINT], BIGINT, lambda _, x: x.bitwise_count_ones().cast(pl.Int64), inline=True),
    ),
    define(
        "to_signed(x, bits)",
        "The lowest `bits` bits as two's complement: `to_signed(65535, 16)` is -1.",
        Form([BIGINT, BIGINT], BIGINT, _to_signed, [_count_from(1)]),
    ),
    define(
        "float_from_bits(x)",
        "The lowest 32 bits as an IEEE 754 number: `float_from_bits(high * 65536 + low)`.",
        Form(
            [BIGINT],
            DOUBLE,
            lambda _, x: (x % 2**32).cast(pl.UInt32).reinterpret(dtype=pl.Float32).cast(pl.Float64),
        ),
    ),
)
