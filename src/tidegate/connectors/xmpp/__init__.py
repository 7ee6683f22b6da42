"""XMPP, out: `xmpp://USER@HOST:PORT/RECIPIENT`. It never talks without TLS.

It does not go through Apprise, which reports success when the server's certificate is refused.
"""

from pydantic import Field, field_validator

from tidegate.connectors.address import Address
from tidegate.connectors.live import LiveConnector, Sink, Site, extra
from tidegate.connectors.notify import NotifyOutput
from tidegate.connectors.routes import Route
from tidegate.connectors.settings import Remote, Seconds
from tidegate.plan.types import Schema


class XmppOutput(Remote, NotifyOutput):
    timeout: Seconds = Field("10 s", description="How long to wait before trying again.")

    @field_validator("url")
    @classmethod
    def _has_recipients(cls, url: str) -> str:
        path = Address.parse(url).path
        if not path or "?" in path:
            raise ValueError("write it as xmpp://USER@HOST/RECIPIENT, with commas between several")
        Route(path)
        return url


def _open_sink(settings: XmppOutput, schema: Schema, site: Site) -> Sink:
    with extra("notify"):
        from tidegate.connectors.xmpp.sink import XmppSink
    return XmppSink(settings, schema, site)


CONNECTOR = LiveConnector(
    output_settings=XmppOutput,
    open_sink=_open_sink,
    sends_messages=False,
    output_promise="at least once",
)
