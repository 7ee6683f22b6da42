"""HTTP: an address that devices post to, a URL that is polled, webhooks, and services."""

from urllib.parse import unquote

from tidegate.connectors.http.settings import HttpInput, HttpOutput, HttpService
from tidegate.connectors.live import LiveConnector, Sink, Site, Source, extra
from tidegate.connectors.services.calls import Caller, ServiceKind
from tidegate.plan.types import Schema


def _open_source(settings: HttpInput, site: Site) -> Source:
    with extra("http"):
        if settings.poll is None:
            from tidegate.connectors.http.ingest import IngestSource

            return IngestSource(settings, site)
        from tidegate.connectors.http.polling import FetchingSource

        return FetchingSource(settings, site)


def _open_sink(settings: HttpOutput, schema: Schema, site: Site) -> Sink:
    with extra("http"):
        from tidegate.connectors.http.webhook import WebhookSink
    return WebhookSink(settings, schema, site)


def _open_caller(settings: HttpService, site: Site) -> Caller:
    with extra("http"):
        from tidegate.connectors.http.caller import HttpCaller
    return HttpCaller(settings, site)


def _route_columns(settings: HttpInput, path: str) -> dict[str, str]:
    return {name: unquote(value) for name, value in (settings.route.match(path) or {}).items()}


SERVICE = ServiceKind(HttpService, _open_caller)
CONNECTOR = LiveConnector(
    input_settings=HttpInput,
    open_source=_open_source,
    route_columns=_route_columns,
    route_names=lambda settings: settings.route.names,
    input_promise="at least once",
    output_settings=HttpOutput,
    open_sink=_open_sink,
    output_promise="at least once",
)
