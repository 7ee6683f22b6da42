"""PostgreSQL, out: `postgresql://USER@HOST:PORT/DATABASE`, with any of libpq's parameters."""

from tidegate.connectors.live import LiveConnector, Sink, Site, extra
from tidegate.connectors.settings import Credentials
from tidegate.connectors.table_settings import TableOutput
from tidegate.plan.types import Schema


class PostgresOutput(Credentials, TableOutput):
    pass


def _open_sink(settings: PostgresOutput, schema: Schema, site: Site) -> Sink:
    with extra("postgresql"):
        from tidegate.connectors.postgresql.sink import PostgresSink
    return PostgresSink(settings, schema, site)


CONNECTOR = LiveConnector(
    output_settings=PostgresOutput,
    open_sink=_open_sink,
    sends_messages=False,
    output_promise="exactly once",
)
