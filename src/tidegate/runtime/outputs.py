"""What a run is to compute, and who takes the rows."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

from tidegate.catalog.built_in import BUILT_IN_STREAMS
from tidegate.connectors import Writer, open_output
from tidegate.optimizer import optimize
from tidegate.plan.nodes import Node, Plan, Scan
from tidegate.plan.types import Schema
from tidegate.project.program import Destination, Program


@dataclass(frozen=True)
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


def output_to(destination: Destination, zone: str) -> Output:
    name, node, settings = destination.name, destination.node, destination.settings
    if settings is None:
        return Output(name, node)
    return Output(
        name, node, partial(open_output, settings, destination.base, zone=zone), destination
    )


def plan_for(program: Program, outputs: Iterable[Output]) -> Plan:
    """Where only `rejected` and `late` are asked for, every stream runs so as to fill them."""
    nodes = {output.name: output.node for output in outputs}
    read = scanned(Plan(nodes))
    if read and read <= BUILT_IN_STREAMS.keys():
        nodes = {**program.derived_streams, **nodes}
    computed = {name: node for name, node in nodes.items() if node not in BUILT_IN_STREAMS.values()}
    return optimize(Plan(computed, program.zone))


def scanned(plan: Plan) -> set[str]:
    return {node.name for node in plan.nodes if isinstance(node, Scan)}
