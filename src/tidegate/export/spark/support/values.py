"""Text to typed values. What cannot be read is marked, and never just becomes NULL."""

from dataclasses import dataclass
from functools import reduce
from operator import or_

from pyspark.sql import Column
from pyspark.sql import functions as fn
from pyspark.sql import types as sql_types

from tidegate.export.spark.support.spellings import (
    COMPACT_DATE,
    EPOCH,
    FALSE_WORDS,
    ISO_TIME,
    MICROSECONDS_IN,
    NOT_FINITE,
    NUMBER,
    TRUE_WORDS,
    grouped_number,
)

STRICT_JSON = {"allowSingleQuotes": "false"}


@dataclass(frozen=True)
class Field:
    """A column of an input, and how its text is written."""

    name: str
    type: str
    at: tuple[str, ...] = ()
    """The paths whose texts, joined by a space, are its value. By default, its name."""
    time_format: str | None = None
    """A pattern of Spark's, or a unit such as `epoch_ms`. ISO 8601 is always read."""
    decimal: str = "."
    thousands: str | None = None
    one_of: tuple[str, ...] = ()
    required: bool = False
    """Whether a row in which it is NULL is rejected."""
    optional: bool = False
    """Whether a table may lack it."""


def member(members: Column, name: str) -> Column:
    """Look a name up in a map, whatever its letter case."""
    alike = fn.map_filter(members, lambda key, _: fn.lower(key) == name.lower())
    return fn.coalesce(members[name], fn.get(fn.map_values(alike), 0))


def members_of(text: Column) -> Column:
    return fn.from_json(text, "MAP<STRING, STRING>", STRICT_JSON)


def items_of(text: Column) -> Column:
    return fn.from_json(text, "ARRAY<STRING>", STRICT_JSON)


def converted(text: Column, type_: sql_types.DataType, field: Field) -> tuple[Column, Column]:
    """Return the value of a text, and whether it failed to have one."""
    if isinstance(type_, sql_types.ArrayType):
        whole, element = items_of(text), type_.elementType
        value = fn.transform(whole, lambda item: converted(item, element, field)[0])
        failures = [fn.exists(whole, lambda item: converted(item, element, field)[1])]
    elif isinstance(type_, sql_types.StructType):
        whole = members_of(text)
        parts = {f.name: converted(member(whole, f.name), f.dataType, field) for f in type_}
        named = (part.alias(name) for name, (part, _) in parts.items())
        value = fn.when(whole.isNotNull(), fn.struct(*named))
        failures = [failed for _, failed in parts.values()]
    elif isinstance(type_, sql_types.StringType) and field.one_of:
        word = fn.lower(fn.trim(text))
        spelt = fn.coalesce(*(fn.when(word == each.lower(), each) for each in field.one_of))
        return spelt, text.isNotNull() & (text != "") & spelt.isNull()
    else:
        whole = value = scalar(text, type_, field)
        failures = []
    return value, text.isNotNull() & reduce(or_, failures, whole.isNull())


def scalar(text: Column, type_: sql_types.DataType, field: Field) -> Column:
    trimmed = fn.trim(text)
    match type_:
        case sql_types.StringType():
            return text
        case sql_types.BooleanType():
            word = fn.lower(trimmed)
            return fn.when(word.isin(*TRUE_WORDS), True).when(word.isin(*FALSE_WORDS), False)
        case sql_types.IntegralType():
            exact = plain_number(trimmed, field).try_cast("DECIMAL(38, 18)")
            whole = fn.when(exact % 1 == 0, exact.try_cast(type_))
            return fn.coalesce(trimmed.try_cast(type_), whole)
        case sql_types.DoubleType():
            # Spark puts a bare NaN of JSON in quotes.
            word = fn.btrim(trimmed, fn.lit('"'))
            special = fn.when(word.rlike(NOT_FINITE), word)
            return fn.coalesce(plain_number(trimmed, field), special).try_cast(type_)
        case sql_types.DecimalType():
            return plain_number(trimmed, field).try_cast(type_)
        case sql_types.TimestampType() | sql_types.DateType():
            return instant(trimmed, field.time_format).cast(type_)
        case sql_types.BinaryType():
            return fn.try_to_binary(text, fn.lit("base64"))
    return fn.lit(None)


def plain_number(text: Column, field: Field) -> Column:
    if field.thousands:
        grouped = text.rlike(grouped_number(field.thousands, field.decimal))
        text = fn.when(grouped, fn.translate(text, field.thousands, "")).otherwise(text)
    if field.decimal == ",":
        text = fn.translate(text, ",.", ".,")
    return fn.when(text.rlike(NUMBER), text)


def instant(text: Column, time_format: str | None) -> Column:
    iso = fn.when(text.rlike(ISO_TIME), text.try_cast("TIMESTAMP"))
    if time_format and time_format not in MICROSECONDS_IN:
        return fn.coalesce(fn.try_to_timestamp(text, fn.lit(time_format)), iso)
    number, is_epoch = text.try_cast("DECIMAL(28, 9)"), text.rlike(EPOCH)

    def counted_in(unit: str) -> Column:
        return fn.floor(number * fn.expr(f"{MICROSECONDS_IN[unit]}BD")).try_cast("BIGINT")

    micros = counted_in(time_format or "epoch_ns")
    if not time_format:
        is_epoch &= ~text.rlike(COMPACT_DATE)
        for digits, unit in ((17, "epoch_us"), (14, "epoch_ms"), (11, "epoch_s")):
            micros = fn.when(fn.abs(number) < 10**digits, counted_in(unit)).otherwise(micros)
    in_calendar = micros.between(-62_135_596_800 * 10**6, 253_402_300_800 * 10**6 - 1)
    return fn.coalesce(iso, fn.when(is_epoch & in_calendar, fn.timestamp_micros(micros)))
