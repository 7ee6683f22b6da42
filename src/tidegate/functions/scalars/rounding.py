"""Rounding of numbers. FLOOR and CEIL also take a time."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from tidegate.functions.decimals import (
    add_digits,
    as_decimal,
    decimal_type,
    drop_digits,
    from_units,
    power_of_ten,
)
from tidegate.functions.definition import define
from tidegate.functions.floats import divided
from tidegate.functions.forms import DECIMAL, Constant, Default, Failure, Form, Site, constant
from tidegate.functions.lazy import pl
from tidegate.functions.literals import whole_digits
from tidegate.functions.scalars.time_arithmetic import CEIL_TIME, FLOOR_TIME
from tidegate.functions.sql.templates import Sql, SqlSite
from tidegate.plan.expressions import Expression
from tidegate.plan.types import BIGINT, DOUBLE, MAX_DECIMAL_DIGITS, DecimalType

_PLACES = Default(Constant(BIGINT), 0)
_GREATEST_EXPONENT = 308
_MOST_SQL_PLACES = 15


def _whole(site: SqlSite, x: str, direction: int) -> str:
    """Spark's FLOOR and CEIL of a DOUBLE give a BIGINT, which holds neither NaN nor 1E19."""
    rounded = f"{'CEIL' if direction > 0 else 'FLOOR'}({x})"
    return f"CASE WHEN abs({x}) < 1E18 THEN {rounded} ELSE {x} END" if site.on_spark else rounded


def _exact_in_sql(rounding: bool, site: SqlSite, x: str, _: str) -> str | None:
    places, scale = site.constant(1), as_decimal(site.type_of(0)).scale
    if not 0 <= places < scale:
        return x if places >= scale else None
    if rounding:
        return "CAST({0} AS {type})"
    towards_zero = f"CASE WHEN {x} < 0 THEN ceil({x}, {places}) ELSE floor({x}, {places}) END"
    return f"CAST({towards_zero if site.on_spark else f'TRUNCATE({x}, {places})'} AS {{type}})"


def _double_in_sql(rounding: bool, site: SqlSite, x: str, _: str) -> str | None:
    """The engines round a number's decimal digits, and raise for one that is not finite."""
    places = site.constant(1)
    if places is None or not 0 <= places <= _MOST_SQL_PLACES or (places and not rounding):
        return None
    if not rounding:
        return f"CASE WHEN {x} < 0 THEN {_whole(site, x, 1)} ELSE {_whole(site, x, -1)} END"
    whole = f"ROUND({x} * {10**places}, 0) / {10**places}" if places else f"ROUND({x}, 0)"
    return f"CASE WHEN ABS({x}) < 1E{_GREATEST_EXPONENT - places} THEN {whole} ELSE {x} END"


def _to_places(*, rounding: bool) -> list[Form]:
    def integer(site: Site, x: pl.Expr, _: pl.Expr) -> pl.Expr:
        digits = min(-site.constant(1), 20)
        if digits <= 0:
            return x
        kept = drop_digits(x.cast(pl.Int128), digits, rounding=rounding)
        return (kept * power_of_ten(digits)).cast(pl.Int64, strict=False)

    def exact_type(x: Expression, places: Expression) -> DecimalType:
        type_ = as_decimal(x.type)
        if constant(places) >= type_.scale:
            return type_
        return decimal_type(whole_digits(type_) + rounding, max(constant(places), 0))

    def exact(site: Site, x: pl.Expr, _: pl.Expr) -> pl.Expr:
        places, scale = site.constant(1), as_decimal(site.type_of(0)).scale
        if places >= scale:
            return x
        kept = site.share(drop_digits(x.to_physical(), scale - places, rounding=rounding))
        return from_units(add_digits(kept, max(-places, 0)), site.call.type)

    def double(site: Site, x: pl.Expr, places: pl.Expr) -> pl.Expr:
        def whole(value: pl.Expr) -> pl.Expr:
            return value.round(0, "half_away_from_zero") if rounding else value.truncate()

        if site.constant(1) == 0:
            return whole(x)
        exponent = places.clip(-_GREATEST_EXPONENT, _GREATEST_EXPONENT).abs()
        factor = pl.lit(10.0).pow(exponent)
        result = divided(whole(x * factor), factor)
        if not rounding:
            # 0.29 * 100 is just under 29, so a value that has few enough places is kept as it is.
            result = pl.when(divided((x * factor).round(), factor) == x).then(x).otherwise(result)
        if (site.constant(1) or -1) < 0:
            result = pl.when(places < 0).then(whole(divided(x, factor)) * factor).otherwise(result)
        result = site.share(result)
        return pl.when(~result.is_finite()).then(x).otherwise(result)

    overflow = Failure("integer overflow", possible=lambda _, n: rounding and constant(n) < 0)
    too_long = Failure(
        "DECIMAL overflow",
        possible=lambda x, n: constant(n) < 0 and whole_digits(x.type) == MAX_DECIMAL_DIGITS,
    )
    return [
        Form(
            [BIGINT, _PLACES],
            BIGINT,
            integer,
            [overflow],
            sql=Sql(lambda site, x, _: x if site.constant(1) >= 0 else None),
        ),
        Form(
            [DECIMAL, _PLACES],
            exact_type,
            exact,
            [too_long],
            sql=Sql(partial(_exact_in_sql, rounding)),
        ),
        Form(
            [DOUBLE, Default(BIGINT, 0)], DOUBLE, double, sql=Sql(partial(_double_in_sql, rounding))
        ),
    ]


def _to_whole(direction: int, double: Callable[[pl.Expr], pl.Expr]) -> list[Form]:
    def exact(site: Site, x: pl.Expr) -> pl.Expr:
        one = power_of_ten(as_decimal(site.type_of(0)).scale)
        return from_units(x.to_physical() * -direction // one * -direction, site.call.type)

    name = "CEIL" if direction > 0 else "FLOOR"
    return [
        Form([BIGINT], BIGINT, lambda _, x: x, inline=True, sql=Sql("{0}")),
        Form(
            [DECIMAL],
            lambda x: decimal_type(whole_digits(x.type) + 1, 0),
            exact,
            sql=Sql(f"CAST({name}({{0}}) AS {{type}})"),
        ),
        Form(
            [DOUBLE],
            DOUBLE,
            lambda _, x: double(x),
            inline=True,
            sql=Sql(lambda site, x: _whole(site, x, direction)),
        ),
    ]


FUNCTIONS = (
    define(
        "round(x[, places])",
        "Rounds half away from zero. Negative `places` round to tens, hundreds and so on.",
        *_to_places(rounding=True),
    ),
    define(
        "truncate(x[, places])", "Rounds towards zero.", *_to_places(rounding=False), also="trunc"
    ),
    define(
        "floor(x)",
        "Rounds down. `FLOOR(ts TO HOUR)` rounds a time.",
        *_to_whole(-1, lambda x: x.floor()),
        FLOOR_TIME,
    ),
    define(
        "ceil(x)",
        "Rounds up. `CEIL(ts TO HOUR)` rounds a time.",
        *_to_whole(1, lambda x: x.ceil()),
        CEIL_TIME,
        also="ceiling",
    ),
)
