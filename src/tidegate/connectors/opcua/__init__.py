"""OPC UA: subscriptions, writes and methods."""

from collections.abc import Mapping, Sequence

from tidegate.connectors.live import LiveConnector, Sink, Site, Source, extra
from tidegate.connectors.opcua.settings import OpcUaInput, OpcUaOutput
from tidegate.plan.types import Schema


def _open_source(settings: OpcUaInput, site: Site) -> Source:
    with extra("opcua"):
        from tidegate.connectors.opcua.source import OpcUaSource
    return OpcUaSource(settings, site)


def _browse(settings: OpcUaInput, site: Site, most: int) -> Sequence[Mapping[str, str]]:
    with extra("opcua"):
        from tidegate.connectors.opcua.listing import listing
    return listing(settings, site, most)


def _open_sink(settings: OpcUaOutput, schema: Schema, site: Site) -> Sink:
    with extra("opcua"):
        from tidegate.connectors.opcua.sink import OpcUaSink
    return OpcUaSink(settings, schema, site)


CONNECTOR = LiveConnector(
    input_settings=OpcUaInput,
    open_source=_open_source,
    browse=_browse,
    input_promise="at most once",
    output_settings=OpcUaOutput,
    open_sink=_open_sink,
    output_promise="at least once",
)
