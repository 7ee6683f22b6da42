"""SQLite: `sqlite:///readings.db`."""

from pathlib import Path

from pydantic import field_validator

from tidegate.connectors.databases.settings import TableInput, TableOutput
from tidegate.connectors.interface import Reader
from tidegate.connectors.live import LiveConnector, Sink, Site, Source
from tidegate.connectors.settings import Url
from tidegate.formats.settings import Settings
from tidegate.plan.types import Schema


class _Sqlite(Settings):
    url: Url

    @field_validator("url")
    @classmethod
    def _names_a_file(cls, url: str) -> str:
        if url.endswith(("/", ":memory:")):
            raise ValueError("it needs a file, as in sqlite:///readings.db")
        return url


class SqliteInput(_Sqlite, TableInput):
    pass


class SqliteOutput(_Sqlite, TableOutput):
    pass


def open_input(settings: SqliteInput, base: Path, zone: str) -> Reader:
    from tidegate.connectors.databases.reader import TableReader
    from tidegate.connectors.sqlite.database import SqliteDatabase

    return TableReader(SqliteDatabase(settings, base), zone)


def _open_source(settings: SqliteInput, site: Site) -> Source:
    from tidegate.connectors.databases.polling import PollingSource
    from tidegate.connectors.sqlite.database import SqliteDatabase

    return PollingSource(SqliteDatabase(settings, site.base), site)


def _open_sink(settings: SqliteOutput, schema: Schema, site: Site) -> Sink:
    from tidegate.connectors.sqlite.sink import SqliteSink

    return SqliteSink(settings, schema, site)


CONNECTOR = LiveConnector(
    input_settings=SqliteInput,
    open_source=_open_source,
    input_promise="exactly once",
    output_settings=SqliteOutput,
    open_sink=_open_sink,
    sends_messages=False,
    output_promise="exactly once",
)
