"""Infers a schema from the first batches of an input."""

from collections.abc import Sequence

from tidegate.formats.chunks import SchemaWidened
from tidegate.formats.decoder import Decoder, UndecidedDates
from tidegate.formats.limits import require_few_fields
from tidegate.formats.mappings import mapped_columns, unreplaced
from tidegate.formats.records import Batch
from tidegate.formats.settings import Reading
from tidegate.plan import types
from tidegate.plan.names import spelling
from tidegate.plan.types import ArrayType, DataType, Schema, StructType


def infer_schema(batches: Sequence[Batch], settings: Reading, time_hints: Sequence[str]) -> Schema:
    """Start from the first batch's own columns, and widen them until every batch fits."""
    natural = batches[0].columns() if batches else Schema(())
    require_few_fields(len(natural))
    mapped = mapped_columns(natural, settings)
    schema = unreplaced(natural, mapped, settings) + mapped
    for batch in batches:
        schema = _fitted(schema, batch, settings)
    hinted = {spelling(hint, schema.names) for hint in time_hints}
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


def _as_time(type_: DataType) -> DataType:
    is_other = type_ == types.BOOLEAN or isinstance(type_, ArrayType | StructType)
    return type_ if is_other else types.TIMESTAMP
