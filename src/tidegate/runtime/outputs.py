"""What a run is to compute, and who takes the rows."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import TYPE_CHECKING

from tidegate.catalog.built_in import ACTIONS, ALARMS, BUILT_IN_STREAMS, SET_ASIDE_STREAMS
from tidegate.connectors import Writer, open_output
from tidegate.connectors.live import Site
from tidegate.connectors.registry import live_connector
from tidegate.frozen import frozen
from tidegate.optimizer import optimize
from tidegate.plan.nodes import Node, Plan, Scan
from tidegate.plan.types import Schema
from tidegate.project.program import Destination, Program

if TYPE_CHECKING:
    import polars as pl

REQUESTS = "\x1frequests"
COUNTED_ALARMS = "\x1falarms"
"""The outputs of a plan that the run itself takes."""


@frozen
class Output:
    """A stream and its writer. One with none is still computed, for the rows that it sets aside."""

    name: str
    node: Node
    open: Callable[[Schema], Writer] | None = None
    destination: Destination | None = None

    @property
    def built_in(self) -> str | None:
        """The built-in stream that it is, if it is one. Those rows do not pass the engine."""
        return next((name for name, scan in BUILT_IN_STREAMS.items() if scan == self.node), None)


@frozen
class Taker:
    """A writer that hands its rows to a function. It is `revocable` if a restart forgets them."""

    take: Callable[[pl.DataFrame], None]
    revocable: bool = False

    def write(self, frame: pl.DataFrame) -> None:
        self.take(frame)

    def close(self) -> None:
        """The function has every row already."""

    def abort(self) -> None:
        """What the function has is not ours to take back."""


def output_to(destination: Destination, zone: str) -> Output:
    if destination.settings is None:
        return Output(destination.name, destination.node)
    return Output(
        destination.name, destination.node, partial(_open, destination, zone), destination
    )


def all_outputs(program: Program) -> list[Output]:
    return [output_to(each, program.zone) for each in program.destinations]


def built_in_outputs(program: Program) -> dict[str, Node]:
    """Return the built-in streams that a run of this program on files can fill."""
    catalog = program.catalog
    names = [*SET_ASIDE_STREAMS]
    if catalog.rules or catalog.requests is not None:
        names += [ALARMS, ACTIONS]
    return {name: catalog.stream(name) for name in names}


def plan_for(program: Program, outputs: Iterable[Output], *, rules: bool = False) -> Plan:
    """Rules and controllers run if `rules`, or if the outputs need `actions`.

    Where only `rejected` and `late` are asked for, everything runs so as to fill them.
    """
    nodes = {output.name: output.node for output in outputs}
    read = scanned(Plan(nodes))
    if read and read <= set(SET_ASIDE_STREAMS):
        nodes, rules = {**program.derived_streams, **nodes}, True
    if rules or ACTIONS in built_ins_read(program, Plan(nodes)):
        nodes |= _decisions(program)
    elif (alarms := _decisions(program).get(COUNTED_ALARMS)) and alarms in Plan(nodes).nodes:
        nodes[COUNTED_ALARMS] = alarms
    computed = {name: node for name, node in nodes.items() if node not in BUILT_IN_STREAMS.values()}
    program.catalog.require_code(computed.values())
    return optimize(Plan(computed, program.zone))


def scanned(plan: Plan) -> set[str]:
    return {node.name for node in plan.nodes if isinstance(node, Scan)}


def built_ins_read(program: Program, plan: Plan) -> list[str]:
    """A program's own input may have the name of one."""
    read = scanned(plan) - program.catalog.inputs.keys()
    return [name for name in BUILT_IN_STREAMS if name in read]


def unheard(program: Program, unbound: Iterable[str]) -> tuple[str, ...]:
    """Return those of some unbound inputs that would have readings, unlike a mere actuator."""
    devices = program.catalog.design.devices
    return tuple(name for name in unbound if name not in devices or devices[name].sources)


def _decisions(program: Program) -> Mapping[str, Node]:
    catalog, nodes = program.catalog, {}
    if any(rule.kind == "alarm" for rule in catalog.rules.values()):
        nodes[COUNTED_ALARMS] = catalog.stream(ALARMS)
    if catalog.requests is not None:
        nodes[REQUESTS] = catalog.requests
    return nodes


def _open(destination: Destination, zone: str, schema: Schema) -> Writer:
    settings, base = destination.settings, destination.base
    assert settings is not None
    if (connector := live_connector(settings.url)) is None:
        return open_output(settings, base, schema, zone)
    from tidegate.runtime.dispatch.senders import Sender, SinkWriter

    site = Site(destination.name, base, zone)
    return SinkWriter(Sender.through(connector, settings, schema, site), destination.name)
