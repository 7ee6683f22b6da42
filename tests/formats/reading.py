"""Reads a file as the runtime does, for the tests of formats and connectors."""

from dataclasses import dataclass
from datetime import UTC, datetime

import polars as pl

from tidegate.connectors import InputSettings, SchemaWidened, open_input
from tidegate.plan.types import Schema


@dataclass
class Read:
    schema: Schema
    rows: list[tuple]
    rejected: list[tuple[str, str, str]]
    """Position, raw text and cause."""

    @property
    def types(self):
        return str(self.schema)

    @property
    def values(self):
        return [value for (value,) in self.rows]

    @property
    def positions(self):
        return [position for position, _, _ in self.rejected]

    @property
    def causes(self):
        return [cause for _, _, cause in self.rejected]


def gather(chunks, schema):
    result = Read(schema, [], [])
    for chunk in chunks:
        causes = chunk.causes
        if causes is None:
            causes = pl.Series([None] * chunk.rows.height, dtype=pl.String)
        result.rows += chunk.rows.filter(causes.is_null()).rows()
        origins = chunk.origins(causes.is_not_null().arg_true().to_numpy())
        result.rejected += origins.with_columns(cause=causes.drop_nulls()).rows()
    return result


def read_url(base, url, columns=None, *, time=None, wanted=None, zone="UTC", **settings):
    reader = open_input(InputSettings(url=url, **settings), base, zone)
    try:
        schema = Schema.of(columns.items()) if columns else reader.infer([time] if time else [])
        while True:
            chunks = reader.chunks(schema, wanted or schema.names, time, declared=bool(columns))
            try:
                return gather(chunks, schema)
            except SchemaWidened as widened:
                schema = widened.schema
    finally:
        reader.close()


def read(folder, name, content, columns=None, **options):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_url(folder, name, columns, **options)


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)
