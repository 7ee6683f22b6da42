"""SQLite, out: `sqlite:///readings.db`."""

from pydantic import field_validator

from tidegate.connectors.live import LiveConnector, Sink, Site
from tidegate.connectors.table_settings import TableOutput
from tidegate.plan.types import Schema


class SqliteOutput(TableOutput):
    @field_validator("url")
    @classmethod
    def _names_a_file(cls, url: str) -> str:
        if url.endswith(("/", ":memory:")):
            raise ValueError("it needs a file, as in sqlite:///readings.db")
        return url


def _open_sink(settings: SqliteOutput, schema: Schema, site: Site) -> Sink:
    from tidegate.connectors.sqlite.sink import SqliteSink

    return SqliteSink(settings, schema, site)


CONNECTOR = LiveConnector(
    output_settings=SqliteOutput,
    open_sink=_open_sink,
    sends_messages=False,
    output_promise="exactly once",
)
