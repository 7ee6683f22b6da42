"""UPnP: devices that are found with SSDP, and their actions."""

from tidegate.connectors.calls import Caller, ServiceKind
from tidegate.connectors.live import LiveConnector, Site, Source, extra
from tidegate.connectors.upnp.settings import UpnpInput, UpnpService


def _open_source(settings: UpnpInput, site: Site) -> Source:
    with extra("upnp"):
        from tidegate.connectors.upnp.sources import DeviceSource, ReadingSource
    return (ReadingSource if settings.poll else DeviceSource)(settings, site)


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
)
