"""PostgreSQL: `postgresql://USER@HOST:PORT/DATABASE`, with any of libpq's parameters."""

from pathlib import Path

from tidegate.connectors.databases.settings import TableInput, TableOutput
from tidegate.connectors.interface import Reader
from tidegate.connectors.live import LiveConnector, Sink, Site, Source, extra
from tidegate.connectors.settings import Credentials
from tidegate.plan.types import Schema


class PostgresInput(Credentials, TableInput):
    pass


class PostgresOutput(Credentials, TableOutput):
    pass


def open_input(settings: PostgresInput, base: Path, zone: str) -> Reader:
    with extra("postgresql"):
        from tidegate.connectors.databases.reader import TableReader
        from tidegate.connectors.postgresql.database import PostgresDatabase
    return TableReader(PostgresDatabase(settings), zone)


def _open_source(settings: PostgresInput, site: Site) -> Source:
    with extra("postgresql"):
        from tidegate.connectors.databases.polling import PollingSource
        from tidegate.connectors.postgresql.database import PostgresDatabase
    return PollingSource(PostgresDatabase(settings), site)


def _open_sink(settings: PostgresOutput, schema: Schema, site: Site) -> Sink:
    with extra("postgresql"):
        from tidegate.connectors.postgresql.sink import PostgresSink
    return PostgresSink(settings, schema, site)


CONNECTOR = LiveConnector(
    input_settings=PostgresInput,
    open_source=_open_source,
    input_promise="exactly once",
    output_settings=PostgresOutput,
    open_sink=_open_sink,
    sends_messages=False,
    output_promise="exactly once",
)
