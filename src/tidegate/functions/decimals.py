"""Exact arithmetic on DECIMALs, as 128-bit counts of their last digit.

Polars' own operators round products, round ties to even, and raise if any row overflows.
"""

from __future__ import annotations

from tidegate.functions.lazy import pl, polars_types
from tidegate.plan.types import MAX_DECIMAL_DIGITS, DataType, DecimalType


def decimal_type(whole_digits: int, scale: int) -> DecimalType:
    return DecimalType(max(1, min(whole_digits + scale, MAX_DECIMAL_DIGITS)), scale)


def as_decimal(type_: DataType) -> DecimalType:
    assert isinstance(type_, DecimalType)
    return type_


def power_of_ten(exponent: int) -> pl.Expr:
    return pl.lit(10**exponent, pl.Int128)


def from_units(units: pl.Expr, type_: DataType) -> pl.Expr:
    """Return the DECIMAL with so many of its last digit, or NULL where it has too few digits."""
    fits = units.abs() < power_of_ten(as_decimal(type_).precision)
    return pl.when(fits).then(units).reinterpret(dtype=polars_types.polars_type(type_))


def drop_digits(units: pl.Expr, digits: int, *, rounding: bool) -> pl.Expr:
    """Divide by a power of ten: half away from zero if `rounding`, else towards zero."""
    if digits > MAX_DECIMAL_DIGITS:
        return units * 0
    half = pl.lit(10**digits // 2 if rounding else 0, pl.Int128)
    return (units.abs() + half) // power_of_ten(digits) * units.sign()


def add_digits(units: pl.Expr, digits: int) -> pl.Expr:
    """Multiply by a power of ten. NULL where no DECIMAL holds the product."""
    digits = min(digits, MAX_DECIMAL_DIGITS)
    fits = units.abs() < power_of_ten(MAX_DECIMAL_DIGITS - digits)
    return pl.when(fits).then(units * power_of_ten(digits)) if digits else units


def rescaled(units: pl.Expr, source: DecimalType, target: DecimalType) -> pl.Expr:
    more = target.scale - source.scale
    units = add_digits(units, more) if more >= 0 else drop_digits(units, -more, rounding=True)
    return from_units(units, target)


def from_double(x: pl.Expr, target: DecimalType) -> pl.Expr:
    # Polars raises for a value out of range, even when told to give NULL.
    fits = x.abs() < 10.0 ** (MAX_DECIMAL_DIGITS - target.scale) * (1 - 1e-14)
    rounded = pl.when(fits).then(x).round(target.scale, "half_away_from_zero")
    widest = rounded.cast(pl.Decimal(MAX_DECIMAL_DIGITS, target.scale), strict=False)
    return from_units(widest.to_physical(), target)
