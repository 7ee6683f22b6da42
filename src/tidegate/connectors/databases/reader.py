"""Reads a table whole, and looks now and then whether it has changed."""

import re
import threading
import time
from collections.abc import Collection, Generator, Sequence
from contextlib import closing

import polars as pl

from tidegate.connectors.databases.database import Database
from tidegate.connectors.failures import DeniedError, describe
from tidegate.connectors.settings import seconds
from tidegate.diagnostics import Diagnostic, ProgramError
from tidegate.formats.chunks import Chunk
from tidegate.formats.conversion.objects import text_column
from tidegate.formats.decoder import Decoder
from tidegate.formats.in_memory import FrameBatch
from tidegate.formats.pipeline import decode_deciding
from tidegate.formats.sampling import infer_schema
from tidegate.frozen import frozen
from tidegate.plan import types
from tidegate.plan.types import Schema

MOST_ROWS = 2_000_000
_DATED = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:|$)")


@frozen
class _Snapshot:
    schema: Schema
    texts: pl.DataFrame

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Snapshot) and self.texts.equals(other.texts)


@frozen
class _TableBatch(FrameBatch):
    schema: Schema | None = None

    def columns(self) -> Schema:
        assert self.schema is not None
        return self.schema


class TableReader:
    is_pipe = False
    size = None
    paths = ()

    def __init__(self, database: Database, zone: str) -> None:
        self._database, self._zone = database, zone
        self._settings = database.settings
        self._latest: _Snapshot | Diagnostic | None = None
        self._version, self._due = 0, 0.0
        self._looking: threading.Thread | None = None

    def infer(self, time_hints: Sequence[str] = ()) -> Schema:
        return infer_schema([self._batch()], self._settings, time_hints)

    def chunks(
        self, schema: Schema, wanted: Collection[str], time_column: str | None, *, declared: bool
    ) -> Generator[Chunk]:
        decoder = Decoder(
            self._settings, self._zone, schema, wanted, time_column, declared=declared
        )
        chunk = decode_deciding(decoder, self._batch(), tuple)
        if chunk.rows.height:
            yield chunk

    def version(self) -> int:
        """The database is asked on another thread, so that its outage holds no run up."""
        is_idle = not (self._looking and self._looking.is_alive())
        if self._latest is not None and is_idle and time.monotonic() >= self._due:
            self._looking = threading.Thread(target=self._look, name="table", daemon=True)
            self._looking.start()
        return self._version

    def spool(self, limit: int | None = None) -> None:
        """What was read is kept."""

    def close(self) -> None:
        """Each look has a connection of its own."""

    def _batch(self) -> _TableBatch:
        if self._latest is None:
            self._look()
        if isinstance(latest := self._latest, Diagnostic):
            raise ProgramError([latest])
        assert latest is not None
        name, texts = self._settings.table or "the query", latest.texts
        return _TableBatch(name, 0, texts.height, texts.schema, lambda _: texts, 0, latest.schema)

    def _look(self) -> None:
        found: _Snapshot | Diagnostic
        try:
            with closing(self._database) as database:
                found = _read(database)
        except DeniedError as denial:
            found = Diagnostic("denied", str(denial), hint=denial.hint)
        except OSError as error:
            hint = "check `url`, or put a file in its place with --input"
            found = Diagnostic("unreadable", describe(error, self._database.place), hint=hint)
        if found != self._latest:
            is_first, self._latest = self._latest is None, found
            self._version += not is_first
        self._due = time.monotonic() + seconds(self._settings.poll)


def _read(database: Database) -> _Snapshot:
    relation = database.relation()
    selected = ", ".join(relation.selected)
    rows = database.rows(f"SELECT {selected} FROM {relation.sql} LIMIT {MOST_ROWS + 1}")
    if len(rows) > MOST_ROWS:
        message = f"{database.place}: the table has more than the limit of {MOST_ROWS:,} rows"
        raise DeniedError(message, "narrow it with `query`, or poll it with `rising`")
    columns = zip(*rows, strict=True) if rows else [()] * len(relation.columns)
    texts = pl.DataFrame(
        text_column(values, types.STRING)[0].alias(name)
        for name, values in zip(relation.columns, columns, strict=True)
    )
    # SQLite has no type for times, so they are in columns of text.
    dated = [each.name for each in texts if _DATED.match(str(each.first(ignore_nulls=True)))]
    kinds = relation.columns.items()
    known = ((n, types.NULL if t == types.STRING and n in dated else t) for n, t in kinds)
    return _Snapshot(Schema.of(known), texts)
