"""What an input holds, and a declaration that reads it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import pairwise
from pathlib import PurePath

import polars as pl

from tidegate.catalog.built_in import BUILT_IN_STREAMS
from tidegate.connectors import Chunk, SchemaWidened
from tidegate.connectors.address import without_password
from tidegate.connectors.registry import scheme_of
from tidegate.diagnostics import RunError
from tidegate.frozen import frozen
from tidegate.lang.common.parser import RESERVED
from tidegate.lang.sql.quoting import quoted, string
from tidegate.plan.polars_types import no_rows
from tidegate.plan.types import DATE, NULL, STRING, ArrayType, DataType, Schema, StructType
from tidegate.project.inputs.environment import empty_input
from tidegate.project.options import Options
from tidegate.project.program import Binding
from tidegate.project.project import Project
from tidegate.project.settings.layers import Layer

ROWS_EXAMINED = 500_000
"""Reading stops once this many rows have been seen."""
_TIME_OF_DAY = (
    r"(?i)^[0-2]?[0-9](?::[0-5][0-9]|[:.][0-5][0-9][:.][0-6][0-9])(?:[.,][0-9]+)? ?(?:[ap]m)?$"
)


@frozen
class Preview:
    name: str
    url: str
    schema: Schema
    time_column: str | None
    rows: pl.DataFrame
    examined: int
    whole: bool
    in_order: bool
    rejected: int
    first_cause: str | None
    live: bool = False
    settings: tuple[tuple[str, object], ...] = ()
    """Those that it was read with, besides its URL."""

    @property
    def date_and_time(self) -> tuple[str, str] | None:
        """The two columns that hold its time between them, if no one column does."""
        if self.time_column or self.schema.find("ts") or self.rows.is_empty():
            return None
        for date, clock in pairwise(self.schema):
            is_pair = (date.type, clock.type) == (DATE, STRING)
            if is_pair and self.rows[clock.name].str.contains(_TIME_OF_DAY).any():
                return date.name, clock.name
        return None

    @property
    def declaration(self) -> str:
        """A WATERMARK is written only where it is known to make no row late."""
        lines = [f"{_name(field.name)} {type_name(field.type)}" for field in self.schema]
        settings, note = f"url = {string(self.url)}", ""
        settings += "".join(f", {name} = {_spelt(value)}" for name, value in self.settings)
        if self.time_column and (self.live or (self.whole and self.in_order)):
            time = _name(self.time_column)
            lines.append(f"WATERMARK FOR {time} AS {time} - INTERVAL '5' SECOND")
        elif self.time_column:
            settings += f", time = {string(self.time_column)}"
            note = "-- With no WATERMARK, the rows are taken as if sorted by time.\n"
        elif parts := self.date_and_time:
            lines.append("ts TIMESTAMP")
            settings += f", fields = {{ts = [{', '.join(map(string, parts))}]}}"
        columns = ",\n".join(f"  {line}" for line in lines)
        return f"{note}CREATE STREAM {self.name} (\n{columns}\n) WITH ({settings});"


def project_for(
    url: str, times: Sequence[str], settings: Mapping[str, object] | None = None
) -> Project:
    layer = Layer({**(settings or {}), "url": url})
    return Project(Options(inputs=[(_stream_name(url), layer)], times=times, dry_run=True))


def preview(project: Project, binding: Binding, url: str, rows: int) -> Preview:
    if not binding.schema:
        raise RunError([empty_input(url)])
    reader, url = binding.source.reader, without_password(url)
    if reader.is_pipe:
        reader.spool()
    while True:
        schema, time = binding.schema, binding.time_column
        try:
            with closing(reader.chunks(schema, schema.names, time, declared=False)) as chunks:
                return _examined(
                    binding, url, chunks, rows, rows if reader.is_pipe else ROWS_EXAMINED
                )
        except SchemaWidened as widened:
            project.widen(binding, widened.schema)
            (binding,) = project.compile().bindings


def preview_messages(binding: Binding, url: str, chunks: Iterable[Chunk], rows: int) -> Preview:
    """The column of arrival times is no part of a declaration."""
    if binding.timed_by_arrival:
        own = binding.schema.select(n for n in binding.schema.names if n != binding.time_column)
        binding = replace(binding, schema=own, time_column=None)
    found = _examined(binding, without_password(url), chunks, rows, ROWS_EXAMINED)
    return replace(found, whole=False, live=True)


def type_name(type_: DataType) -> str:
    """Spell a type for a declaration. A column that was only ever NULL is taken for text."""
    match type_:
        case ArrayType(element):
            return f"ARRAY<{type_name(element)}>"
        case StructType(fields):
            return f"STRUCT<{', '.join(f'{_name(f.name)} {type_name(f.type)}' for f in fields)}>"
        case _:
            return str(STRING if type_ == NULL else type_)


def _examined(
    binding: Binding, url: str, chunks: Iterable[Chunk], shown: int, most: int
) -> Preview:
    schema, time = binding.schema, binding.time_column
    sample = no_rows(schema)
    times: list[pl.Series] = []
    examined = rejected = 0
    first_cause, whole = None, False
    for chunk in chunks:
        good = chunk.rows if chunk.causes is None else chunk.rows.filter(chunk.causes.is_null())
        examined += chunk.rows.height
        rejected += chunk.rows.height - good.height
        if rejected and first_cause is None and chunk.causes is not None:
            index = chunk.causes.is_not_null().arg_true()[0]
            first_cause = f"{chunk.origins([index])['position'][0]}: {chunk.causes[index]}"
        sample = pl.concat([sample, good.select(schema.names)]).head(shown)
        times += [good[time]] if time else []
        if examined >= most:
            break
    else:
        whole = True
    in_order = bool(times) and pl.concat(times).is_sorted()
    return Preview(
        binding.stream, url, schema, time, sample, examined, whole, in_order, rejected, first_cause
    )


def _stream_name(url: str) -> str:
    if scheme_of(url) != "file":
        url = re.sub(r"^.*?://[^/]*|\{.*?\}|[+#*]|\?.*", "", url)
    name = "_".join(re.findall(r"[^\W_]+", PurePath(url).name.partition(".")[0])).lower()
    usable = name.isidentifier() and name.upper() not in RESERVED
    return name if usable and name not in BUILT_IN_STREAMS else "readings"


def _name(name: str) -> str:
    return name if name.isidentifier() and name.upper() not in RESERVED else quoted(name)


def _spelt(value: object) -> str:
    match value:
        case dict():
            return f"{{{', '.join(f'{_name(k)} = {_spelt(v)}' for k, v in value.items())}}}"
        case list():
            return f"[{', '.join(map(_spelt, value))}]"
        case int() | float():
            return str(value).upper()
    return string(str(value))
