"""Infers a schema from the first batches of an input."""

from collections.abc import Sequence

from tidegate.formats.chunks import SchemaWidened
from tidegate.formats.decoder import Decoder, UndecidedDates
from tidegate.formats.limits import unreadable
from tidegate.formats.mappings import mapped_columns, unreplaced
from tidegate.formats.records import Batch, spelling
from tidegate.formats.settings import Reading
from tidegate.plan import types
from tidegate.plan.types import ArrayType, DataType, Field, Schema, StructType

_DAYS_OF_THIS_CENTURY = (36_526, 73_051)


def infer_schema(batches: Sequence[Batch], settings: Reading, time_hints: Sequence[str]) -> Schema:
    """Start from the first batch's own columns, and widen them until every batch fits."""
    natural = batches[0].columns() if batches else Schema(())
    mapped = mapped_columns(natural, settings)
    schema = unreplaced(natural, mapped, settings) + mapped
    for batch in batches:
        schema = _fitted(schema, batch, settings)
    hinted = {spelling(hint, schema.names) for hint in time_hints}
    for field in schema:
        if field.name in hinted and field.type == types.DOUBLE and not settings.time_format:
            _refuse_spreadsheet_days(field, batches[0], settings)
    schema = Schema.of(
        (field.name, _as_time(field.type) if field.name in hinted else field.type)
        for field in schema
    )
    return unreplaced(schema, schema, settings) + schema.select(mapped.names)


def _fitted(schema: Schema, batch: Batch, settings: Reading) -> Schema:
    decoder = Decoder(settings, "UTC", schema, (), None, declared=False)
    while True:
        try:
            decoder.decode(batch)
        except UndecidedDates as dates:
            decoder.decide(dates, [batch], guess=True)
        except SchemaWidened as widened:
            return _fitted(widened.schema, batch, settings)
        else:
            return schema


def _refuse_spreadsheet_days(column: Field, batch: Batch, settings: Reading) -> None:
    """As epoch seconds, the spreadsheet days of this century are hours of the first day of 1970."""
    decoder = Decoder(settings, "UTC", Schema((column,)), [column.name], None, declared=True)
    numbers = decoder.decode(batch).rows.to_series().drop_nulls()
    if len(numbers) and numbers.is_between(*_DAYS_OF_THIS_CENTURY).all():
        raise unreadable(
            "ambiguous-times",
            f"{numbers[0]} in `{column.name}` may be a spreadsheet's count of days, or seconds",
            hint='set time_format to "excel" or to "epoch_s"',
        )


def _as_time(type_: DataType) -> DataType:
    is_other = type_ == types.BOOLEAN or isinstance(type_, ArrayType | StructType)
    return type_ if is_other else types.TIMESTAMP
