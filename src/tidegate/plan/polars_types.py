"""How each column type is held in a Polars frame. Importing this module imports Polars."""

import polars as pl

from tidegate.plan import types
from tidegate.plan.types import ArrayType, DataType, DecimalType, Schema, StructType

INSTANT = pl.Datetime("us", "UTC")

_PRIMITIVES: dict[DataType, pl.DataType] = {
    types.NULL: pl.Null(),
    types.BOOLEAN: pl.Boolean(),
    types.INT: pl.Int32(),
    types.BIGINT: pl.Int64(),
    types.DOUBLE: pl.Float64(),
    types.STRING: pl.String(),
    types.JSON: pl.String(),
    types.BLOB: pl.Binary(),
    types.TIMESTAMP: INSTANT,
    types.DATE: pl.Date(),
    types.TIME: pl.Time(),
    types.INTERVAL: pl.Duration("us"),
}


def polars_type(type_: DataType) -> pl.DataType:
    match type_:
        case DecimalType(precision, scale):
            return pl.Decimal(precision, scale)
        case ArrayType(element):
            return pl.List(polars_type(element))
        case StructType(fields):
            return pl.Struct(polars_schema(fields))
        case _:
            return _PRIMITIVES[type_]


def polars_schema(schema: Schema) -> pl.Schema:
    return pl.Schema({field.name: polars_type(field.type) for field in schema})


def no_rows(schema: Schema) -> pl.DataFrame:
    return pl.DataFrame(schema=polars_schema(schema))
