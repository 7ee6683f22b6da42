"""Reads a PostgreSQL database, in a session that can change nothing."""

import re
from collections.abc import Collection, Sequence

import psycopg
from psycopg.types.string import TextLoader

from tidegate.connectors.databases.database import Database, Relation, found_among
from tidegate.connectors.databases.statements import Row
from tidegate.connectors.failures import DeniedError
from tidegate.connectors.postgresql import PostgresInput
from tidegate.connectors.postgresql.connecting import parameters_of
from tidegate.connectors.settings import seconds
from tidegate.plan import types
from tidegate.plan.types import ArrayType, DataType, DecimalType

_TYPES = {
    "bool": types.BOOLEAN,
    **dict.fromkeys(["int2", "int4", "int8"], types.BIGINT),
    **dict.fromkeys(["float4", "float8", "numeric"], types.DOUBLE),
    **dict.fromkeys(["timestamp", "timestamptz"], types.TIMESTAMP),
    "date": types.DATE,
    "time": types.TIME,
    "interval": types.INTERVAL,
    "bytea": types.BLOB,
}
_AS_TEXT = ("timestamp", "timestamptz", "date", "time")
"""Python has no `infinity` and no 24:00, and one such row must not stop the others."""
_REFUSED_AT_THE_DOOR = re.compile(r"authentication failed|no password|does not exist|pg_hba")
_SESSION = (
    "SET default_transaction_read_only = on; SET DateStyle = ISO; SET TimeZone = UTC; "
    "SET IntervalStyle = postgres; SET lock_timeout = {:.0f}"
)
_TABLES = """
    SELECT CASE WHEN \0 THEN nspname || '.' || relname ELSE relname END, c.oid::regclass::text
    FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = relnamespace
    WHERE relkind IN ('r', 'v', 'm', 'p', 'f') AND nspname !~ '^(pg_|information_schema$)'
    AND (\0 OR pg_table_is_visible(c.oid)) ORDER BY 1"""
_KEY = """
    SELECT attname FROM pg_index JOIN pg_attribute ON attrelid = indrelid AND attnum = ANY(indkey)
    WHERE indisprimary AND indrelid = \0::regclass ORDER BY attnum"""
_SERIAL = """
    SELECT attname FROM pg_index JOIN pg_attribute ON attrelid = indrelid AND attnum = indkey[0]
    WHERE indrelid = \0::regclass AND atttypid IN ('int4'::regtype, 'int8'::regtype) AND attnotnull
    AND pg_get_serial_sequence(indrelid::regclass::text, attname) IS NOT NULL ORDER BY attnum"""
_TRANSACTIONS = """
    SELECT virtualxid FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE locktype = 'virtualxid' AND datname = current_database() AND pid <> pg_backend_pid()"""
"""Unlike a snapshot, this has those that have taken `now()` and written nothing yet."""
_ON_A_STANDBY = """
    SELECT txid_snapshot_xmin(s), n + age((n & 4294967295)::text::xid)
    FROM txid_current_snapshot() AS s, txid_snapshot_xmax(s) AS n WHERE pg_is_in_recovery()"""
"""The oldest number that a transaction of the primary may have, and the first that none has."""
_STILL_OPEN = """
    SELECT n FROM (SELECT unnest(\0::int8[]) UNION SELECT generate_series(\0::int8, \0::int8))
    AS t (n) WHERE txid_status(n) = 'in progress'"""


class PostgresDatabase(Database):
    def __init__(self, settings: PostgresInput) -> None:
        self._parameters = given = parameters_of(settings)
        super().__init__(settings, f"{given.get('host', 'localhost')}:{given.get('port', 5432)}")
        self._connection: psycopg.Connection | None = None
        self._open, self._unasked = list[int](), 0
        """On a standby: the primary's transactions, and the first number not yet asked about."""

    def rows(self, statement: str, values: Sequence[object] = ()) -> list[Row]:
        return self._answer(statement, values).fetchall()

    def relation(self) -> Relation:
        key, serial = list[str](), None
        if not (sql := self._subquery()):
            name = self.settings.table or ""
            tables: dict[str, str] = dict(self.rows(_TABLES, ["." in name] * 2))
            table = tables[found_among(name, tables, "table", self.place)]
            sql, key = f"{table} AS t", [column for (column,) in self.rows(_KEY, [table])]
            serial = next((column for (column,) in self.rows(_SERIAL, [table])), None)
        columns = self._answer(f"SELECT * FROM {sql} LIMIT 0").description or ()
        return Relation(sql, {each.name: _type_of(each) for each in columns}, key, serial=serial)

    def lasting(self, column: str) -> str:
        return f"{column}::text"

    def open_transactions(self) -> Collection[str]:
        if not (bounds := self.rows(_ON_A_STANDBY)):
            return {each for (each,) in self.rows(_TRANSACTIONS)}
        ((oldest, unused),) = bounds
        span = [max(oldest, self._unasked), unused - 1]
        self._open = [each for (each,) in self.rows(_STILL_OPEN, [self._open, *span])]
        self._unasked = unused
        return set(map(str, self._open))

    def close(self) -> None:
        connection, self._connection = self._connection, None
        self._open, self._unasked = [], 0
        if connection is not None:
            connection.close()

    def _answer(self, statement: str, values: Sequence[object] = ()) -> psycopg.Cursor:
        try:
            marked = statement.replace("%", "%%").replace("\0", "%s")
            return self._connected().execute(marked, values)
        except psycopg.Error as error:
            reason = str(error).strip().partition("\n")[0].rpartition("failed: ")[2]
            if not isinstance(error, psycopg.OperationalError):
                hint = "check `table`, `query` and `rising`, and what the user may read"
            elif _REFUSED_AT_THE_DOOR.search(reason):
                hint = "check the database's name, `username` and `password`"
            else:
                raise ConnectionError(reason) from None
            raise DeniedError(f"{self.place}: {reason}", hint) from None

    def _connected(self) -> psycopg.Connection:
        if self._connection is None:
            self._connection = psycopg.connect(
                **self._parameters, autocommit=True, prepare_threshold=None
            )
            for name in _AS_TEXT:
                self._connection.adapters.register_loader(name, TextLoader)
            self._connection.execute(_SESSION.format(1000 * seconds(self.settings.timeout)))
        return self._connection


def _type_of(column: psycopg.Column) -> DataType:
    known = psycopg.postgres.types.get(column.type_code)
    type_: DataType = _TYPES.get(known.name, types.STRING) if known else types.STRING
    precision, scale = column.precision or 0, column.scale
    if type_ == types.DOUBLE and scale is not None and 0 <= scale <= precision:
        type_ = DecimalType(precision, scale) if precision <= types.MAX_DECIMAL_DIGITS else type_
    return ArrayType(type_) if known and known.array_oid == column.type_code else type_
