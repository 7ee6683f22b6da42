"""InfluxDB: rows written to a server, and an address that Telegraf takes for one."""

from tidegate.connectors.influxdb.settings import InfluxInput, InfluxOutput
from tidegate.connectors.live import LiveConnector, Sink, Site, Source, extra
from tidegate.plan.types import Schema


def _open_source(settings: InfluxInput, site: Site) -> Source:
    with extra("influxdb"):
        from tidegate.connectors.influxdb.listener import WriteListener
    return WriteListener(settings, site)


def _open_sink(settings: InfluxOutput, schema: Schema, site: Site) -> Sink:
    with extra("influxdb"):
        from tidegate.connectors.influxdb.sink import InfluxSink
    return InfluxSink(settings, schema, site)


CONNECTOR = LiveConnector(
    input_settings=InfluxInput,
    open_source=_open_source,
    input_promise="at least once",
    output_settings=InfluxOutput,
    open_sink=_open_sink,
    sends_messages=False,
    output_promise="at least once",
)
