"""Writes rows to a table of an SQLite file, which others can read meanwhile."""

import sqlite3

from tidegate.connectors.databases.settings import TableOutput
from tidegate.connectors.databases.sink import TableSink
from tidegate.connectors.databases.statements import quoted
from tidegate.connectors.live import Site, UnavailableError
from tidegate.connectors.settings import seconds
from tidegate.connectors.sqlite.paths import database_path
from tidegate.plan import types
from tidegate.plan.types import DataType, Schema

_NATIVE: dict[DataType, str] = {
    types.BOOLEAN: "BOOLEAN",
    types.INT: "BIGINT",
    types.BIGINT: "BIGINT",
    types.DOUBLE: "REAL",
    types.BLOB: "BLOB",
}
"""Not INTEGER, which as a key would be the row's number, and be made up where it is NULL."""


class SqliteSink(TableSink):
    marker = "?"
    row_address = "_rowid_"
    bad_row = (sqlite3.IntegrityError, sqlite3.DataError)
    failure = sqlite3.Error

    def __init__(self, settings: TableOutput, schema: Schema, site: Site) -> None:
        super().__init__(settings, schema, site, quoted(settings.table or site.stream))
        self._path, self._timeout = (
            database_path(settings.url, site.base),
            seconds(settings.timeout),
        )

    def _connect(self) -> sqlite3.Connection:
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise UnavailableError(f"{self._path.parent}: {error.strerror}") from None
        return sqlite3.connect(
            self._path, self._timeout, isolation_level=None, check_same_thread=False
        )

    def _fit_table(self) -> None:
        self._connection.execute("PRAGMA journal_mode = WAL")
        self._connection.execute("PRAGMA synchronous = FULL")
        super()._fit_table()

    def _begin(self) -> None:
        self._connection.execute("BEGIN IMMEDIATE")

    def _column_type(self, type_: DataType) -> str:
        return _NATIVE.get(type_, "TEXT")

    def _is_native(self, type_: DataType) -> bool:
        return type_ in _NATIVE
