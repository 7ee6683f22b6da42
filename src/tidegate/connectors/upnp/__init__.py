"""UPnP: devices that are found with SSDP, and their actions."""

from tidegate.connectors.live import LiveConnector, Sink, Site, Source, extra
from tidegate.connectors.services.calls import Caller, ServiceKind
from tidegate.connectors.upnp.settings import UpnpInput, UpnpOutput, UpnpService
from tidegate.plan.types import Schema


def _open_source(settings: UpnpInput, site: Site) -> Source:
    with extra("upnp"):
        from tidegate.connectors.upnp.sources import DeviceSource, ReadingSource
    return (ReadingSource if settings.poll else DeviceSource)(settings, site)


def _open_sink(settings: UpnpOutput, schema: Schema, site: Site) -> Sink:
    with extra("upnp"):
        from tidegate.connectors.upnp.sink import UpnpSink
    return UpnpSink(settings, schema, site)


def _open_caller(settings: UpnpService, site: Site) -> Caller:
    with extra("upnp"):
        from tidegate.connectors.upnp.caller import UpnpCaller
    return UpnpCaller(settings)


SERVICE = ServiceKind(UpnpService, _open_caller)
CONNECTOR = LiveConnector(
    input_settings=UpnpInput,
    open_source=_open_source,
    route_columns=lambda settings, udn: {"service": udn},
    route_names=lambda settings: ("service",),
    input_promise="at most once",
    output_settings=UpnpOutput,
    open_sink=_open_sink,
    sends_messages=False,
    output_promise="at least once",
)
