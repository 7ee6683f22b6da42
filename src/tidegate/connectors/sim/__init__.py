"""`sim://`: seeded devices that are made from the program, and that react to its commands."""

from tidegate.connectors.live import LiveConnector, Sink, Site, Source
from tidegate.connectors.sim.settings import SimInput, SimOutput
from tidegate.plan.types import Schema


def _open_source(settings: SimInput, site: Site) -> Source:
    from tidegate.connectors.sim.simulation import SimSource

    return SimSource(site.name, site.simulation)


def _open_sink(settings: SimOutput, schema: Schema, site: Site) -> Sink:
    from tidegate.connectors.sim.simulation import SimSink

    return SimSink(settings, site.simulation)


CONNECTOR = LiveConnector(
    input_settings=SimInput,
    open_source=_open_source,
    input_promise="at most once",
    output_settings=SimOutput,
    open_sink=_open_sink,
    sends_messages=False,
    output_promise="at least once",
)
