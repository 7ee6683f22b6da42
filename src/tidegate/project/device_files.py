"""Reading the inputs of a design from files as users have them."""

from __future__ import annotations

import re
from collections.abc import Collection, Generator, Sequence
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

from tidegate.catalog import InputDeclaration
from tidegate.catalog.devices import instances_input
from tidegate.connectors import Chunk, Reader
from tidegate.diagnostics import ProgramError, did_you_mean, mistake
from tidegate.plan.types import DATE, TIMESTAMP, Schema
from tidegate.project.layers import Stack
from tidegate.project.names import spelling
from tidegate.project.secrets import Secrets
from tidegate.project.sources import InputSource

_USUAL_TIMES = ("ts", "time", "timestamp", "datetime", "epoch")
"""A column of numbers is taken for a time only under such a name."""
_LISTED_COLUMNS = 20


class DesignSource(InputSource):
    """Its time column keeps the design's name, whichever field of a record holds it."""

    def __init__(
        self, declaration: InputDeclaration, stack: Stack, zone: str, secrets: Secrets
    ) -> None:
        super().__init__(declaration.name, stack, zone, secrets)
        self.declaration = declaration
        self.time_field: str | None = None
        """The column of a file that `--time` names."""
        self.timed_by_arrival = False
        """Whether the file proved to have no time."""
        optional = (*self.settings.optional, *declaration.sparse)
        self.settings = self.settings.model_copy(update={"optional": optional})
        if declaration.component_stream:
            self.settings = self.settings.keeping_to(*declaration.component_stream)
        self._fitted: _FittedReader | None = None

    def read_time_from(self, path: str) -> None:
        if (time := self.declaration.time_column) and not spelling(path, [time]):
            others = {k: v for k, v in self.settings.fields.items() if not spelling(k, [time])}
            self.settings = self.settings.model_copy(update={"fields": others | {time: (path,)}})

    @property
    def reader(self) -> Reader:
        plain = super().reader
        if self._fitted is None or self._fitted.plain is not plain:
            self._fitted = _FittedReader(plain, self)
        return self._fitted


class _FittedReader:
    def __init__(self, plain: Reader, source: DesignSource) -> None:
        self.plain, self._source, self._declaration = plain, source, source.declaration
        self._arrival = datetime.now(UTC)
        self.is_pipe, self.size = plain.is_pipe, plain.size
        self.paths: Sequence[Path] = plain.paths

    def infer(self, time_hints: Sequence[str] = ()) -> Schema:
        return self.plain.infer(time_hints)

    def spool(self, limit: int | None = None) -> None:
        self.plain.spool(limit)

    def close(self) -> None:
        self.plain.close()

    def chunks(
        self, schema: Schema, wanted: Collection[str], time_column: str | None, *, declared: bool
    ) -> Generator[Chunk]:
        # The first lines of a pipe say too little of what is to come.
        if self._columns and not self.is_pipe:
            self._check(wanted)
        field = self._time_field(schema, time_column) if time_column else None
        if time_column is None or field == time_column:
            yield from self.plain.chunks(schema, wanted, time_column, declared=declared)
            return
        import polars as pl

        self._source.timed_by_arrival = field is None
        own = [(f.name, f.type) for f in schema if f.name != time_column]
        read = Schema.of(dict([*own, *([(field, TIMESTAMP)] if field else [])]).items())
        time = pl.col(field) if field else pl.lit(self._arrival)
        kept = [name for name in schema.names if name in wanted]
        names = [name for name in read.names if name in wanted or name == field]
        with closing(self.plain.chunks(read, names, field, declared=declared)) as chunks:
            for chunk in chunks:
                rows = chunk.rows.with_columns(time.alias(time_column)).select(kept)
                yield replace(chunk, rows=rows)

    @cached_property
    def _columns(self) -> Schema:
        return self.plain.infer(_USUAL_TIMES)

    def _time_field(self, schema: Schema, time_column: str) -> str | None:
        """Return None if records have no time, and so take that of their arrival."""
        if named := self._source.time_field:
            return found.name if (found := schema.find(named)) else named
        if not self._columns or self._columns.find(time_column):
            return time_column
        others = [field for field in self._columns if not schema.find(field.name)]
        stamps, dates = ([f.name for f in others if f.type == kind] for kind in (TIMESTAMP, DATE))
        spare = stamps or dates
        if len(spare) > 1:
            name = self._declaration.name
            raise self._mistake(
                "ambiguous-time",
                f"has several timestamps, {', '.join(spare)}, and no `{time_column}`",
                f'name the time with --time {name}.{spare[0]}, or time = "{spare[0]}"',
            )
        return next(iter(spare), None)

    def _check(self, wanted: Collection[str]) -> None:
        declaration, present = self._declaration, self._columns
        assert declaration.schema is not None
        spare = [name for name in present.names if not declaration.schema.find(name)]
        readings = declaration.readings
        absent = [name for name in declaration.schema.names if not present.find(name)]
        for name in absent:
            twin = next((each for each in spare if _letters(each) == _letters(name)), None)
            if twin and name in wanted and name != declaration.time_column:
                raise self._mistake(
                    "missing-column", f"has `{twin}`, not `{name}`", _map(name, twin)
                )
        if readings and set(readings) <= set(absent):
            listed = ", ".join(present.names[:_LISTED_COLUMNS])
            hint = f"its columns are {listed}; {_map(readings[0], _nearest(readings[0], spare))}"
            raise self._mistake("missing-column", f"has none of {', '.join(readings)}", hint)
        for name in absent:
            if name not in (*declaration.sparse, *readings, declaration.time_column):
                hint = _map(name, _nearest(name, spare))
                if declaration.kind == "stream":
                    table = instances_input(declaration.name)
                    hint += f", or list the instances with --input {table}=FILE"
                raise self._mistake("missing-column", f"has no `{name}`", hint)

    def _mistake(self, code: str, problem: str, hint: str) -> ProgramError:
        what = self._source.settings.url if self.paths else "the input"
        message = f"{what}, given for `{self._declaration.name}`, {problem}"
        return mistake(code, message, self._source.place("url"), hint)


def _map(column: str, field: str) -> str:
    return f'say where it is in the input\'s settings, as in fields = {{ {column} = "{field}" }}'


def _nearest(column: str, fields: Sequence[str]) -> str:
    return next((field for field in fields if did_you_mean(column, [field])), "...")


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()
