"""`sim://`: seeded devices that are made from the program, and that react to its commands."""

from pydantic import Field

from tidegate.connectors.live import LiveConnector, Sink, Site, Source
from tidegate.connectors.services.calls import Caller, ServiceKind, ServiceSettings
from tidegate.connectors.sim.settings import Signal, SimInput, SimOutput
from tidegate.plan.types import Schema


class SimService(ServiceSettings):
    url: str
    signals: dict[str, Signal] = Field(
        default_factory=dict, description="For an output, how its value moves."
    )


def _open_caller(settings: SimService, site: Site) -> Caller:
    from tidegate.connectors.sim.replies import SimCaller

    return SimCaller(settings.signals, site.zone)


def _open_source(settings: SimInput, site: Site) -> Source:
    from tidegate.connectors.sim.simulation import SimSource

    return SimSource(site.name, site.simulation)


def _open_sink(settings: SimOutput, schema: Schema, site: Site) -> Sink:
    from tidegate.connectors.sim.simulation import SimSink

    return SimSink(settings, site.simulation)


SERVICE = ServiceKind(SimService, _open_caller)
CONNECTOR = LiveConnector(
    input_settings=SimInput,
    open_source=_open_source,
    input_promise="at most once",
    output_settings=SimOutput,
    open_sink=_open_sink,
    sends_messages=False,
    output_promise="at least once",
)
