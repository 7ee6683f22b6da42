"""Records to typed rows, each with the cause for which it is rejected, if it is."""

from collections.abc import Sequence

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as fn
from pyspark.sql import types as sql_types

from tidegate.export.spark.support.places import column
from tidegate.export.spark.support.readers import Records, text_of
from tidegate.export.spark.support.spellings import HAS_OFFSET
from tidegate.export.spark.support.values import Field, converted


def decoded(records: Records, fields: Sequence[Field], time: str | None) -> DataFrame:
    """Return a column for each field, and `_tg_cause`."""
    found = [text_of(records, field) for field in fields]
    origin = ["_tg_place", "_tg_position", "_tg_raw", "_tg_broken"]
    texts = (text.alias(f"_tg_text_{number}") for number, (text, _) in enumerate(found))
    rows = records.rows.select(*origin, *texts)
    values, causes = [], [fn.col("_tg_broken")]
    for number, (field, (_, type_)) in enumerate(zip(fields, found, strict=True)):
        given = fn.col(f"_tg_text_{number}")
        text = fn.to_json(given) if is_nested(type_) else given.cast("STRING")
        value, failed = typed(given, text, type_, field)
        values.append(value.alias(field.name))
        if not (field.one_of or field.type.startswith(("ARRAY", "STRUCT"))):
            failed = given.isNotNull() & column(field.name).isNull()
        wanted = f"one of {', '.join(field.one_of)}" if field.one_of else f"a valid {field.type}"
        cause = fn.concat(
            fn.lit(f'`{field.name}`: "'), text.substr(1, 60), fn.lit(f'" is not {wanted}')
        )
        causes.append(fn.when(failed, cause))
        if field.required or field.name == time:
            causes.append(fn.when(column(field.name).isNull(), f"`{field.name}` is missing"))
        if field.name == time and type_ != sql_types.TimestampType():
            twice = is_shown_twice(column(field.name)) & ~text.rlike(HAS_OFFSET)
            causes.append(fn.when(twice, f"the clocks show this `{time}` twice"))
    rows = rows.select("*", *values)
    names = (column(field.name) for field in fields)
    return rows.select(*origin, *names, fn.coalesce(*causes).cast("STRING").alias("_tg_cause"))


def is_nested(type_: sql_types.DataType) -> bool:
    return isinstance(type_, sql_types.ArrayType | sql_types.StructType)


def typed(
    given: Column, text: Column, type_: sql_types.DataType, field: Field
) -> tuple[Column, Column]:
    """A value that has a type of its own is converted directly, where that loses nothing."""
    wanted = sql_types.DataType.fromDDL(field.type)
    widens = isinstance(type_, sql_types.NumericType) and wanted == sql_types.DoubleType()
    if (widens or type_.simpleString() == wanted.simpleString()) and not field.one_of:
        return given.cast(wanted), fn.lit(False)
    return converted(text, wanted, field)


def is_shown_twice(time: Column) -> Column:
    hour_later = fn.timestamp_micros(fn.unix_micros(time) + 3_600_000_000)
    return time.cast("TIMESTAMP_NTZ") == hour_later.cast("TIMESTAMP_NTZ")


def with_watermarks(rows: DataFrame, left: str) -> DataFrame:
    """Add `_tg_met`: the greatest watermark that the rows before each have `left`.

    Each split of a file is gone through on its own, from where the splits before it ended.
    """
    rows = rows.withColumns({"_tg_split": fn.col("_tg_position.split"), "_tg_left": fn.expr(left)})
    before = Window.unboundedPreceding, -1
    splits = rows.groupBy("_tg_split").agg(fn.max("_tg_left").alias("_tg_left"))
    earlier = fn.max("_tg_left").over(Window.orderBy("_tg_split").rowsBetween(*before))
    starts = splits.select("_tg_split", earlier.alias("_tg_start"))
    within = Window.partitionBy("_tg_split").orderBy("_tg_position").rowsBetween(*before)
    met = fn.greatest("_tg_start", fn.max("_tg_left").over(within))
    return rows.join(fn.broadcast(starts), "_tg_split").withColumn("_tg_met", met)


def without_repeats(rows: DataFrame, key: Sequence[str]) -> DataFrame:
    alike = Window.partitionBy(*map(column, key)).orderBy("_tg_position")
    return rows.withColumn("_tg_copy", fn.row_number().over(alike)).where("_tg_copy = 1")
