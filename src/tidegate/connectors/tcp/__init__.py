"""Lines over TCP. An input listens, or with `connect` dials out; an output dials out."""

from pydantic import Field, field_validator

from tidegate.connectors.address import Address
from tidegate.connectors.live import LiveConnector, Sink, Site, Source
from tidegate.connectors.settings import Endpoint, InputSettings, MessageOutput
from tidegate.plan.types import Schema


class Tcp(Endpoint):
    @field_validator("url")
    @classmethod
    def _is_an_address(cls, url: str) -> str:
        if Address.parse(url).path:
            raise ValueError("write it as tcp://HOST:PORT")
        return url


class TcpInput(Tcp, InputSettings):
    connect: bool = Field(False, description="Dial the address, in place of listening on it.")


class TcpOutput(Tcp, MessageOutput):
    pass


def _open_source(settings: TcpInput, site: Site) -> Source:
    from tidegate.connectors.tcp.source import TcpSource

    return TcpSource(settings, site)


def _open_sink(settings: TcpOutput, schema: Schema, site: Site) -> Sink:
    from tidegate.connectors.tcp.sink import TcpSink

    return TcpSink(settings, site)


CONNECTOR = LiveConnector(
    input_settings=TcpInput,
    open_source=_open_source,
    input_promise="at most once",
    output_settings=TcpOutput,
    open_sink=_open_sink,
    output_promise="at most once",
)
