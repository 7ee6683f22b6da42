"""Which streams a served program computes, so that any can be watched without a deploy."""

from tidegate.catalog.built_in import ALARMS, BUILT_IN_STREAMS
from tidegate.catalog.design import Unimplemented
from tidegate.engines.embedded.batch import HIDDEN
from tidegate.plan.nodes import Node, Plan, Scan, TableJoin
from tidegate.plan.nodes.contexts import Activate
from tidegate.plan.nodes.services import Invoke
from tidegate.project.program import Program

TAP = HIDDEN + "tap "
"""Before a stream's name, it names the output through which the server sees its rows."""


def watchable(program: Program) -> dict[str, Node]:
    """Leave out what could not run, and what would call a service only to be looked at."""
    catalog = program.catalog
    written = program.results
    streams = {**BUILT_IN_STREAMS, ALARMS: catalog.stream(ALARMS), **written, **catalog.streams}
    unbound = {each.stream for each in program.bindings if not each.source.bound}
    barred: set[Node] = set()
    endless: set[Node] = set()
    for node in Plan(streams).nodes:
        if not endless.isdisjoint(node.inputs) or (
            program.live and node in BUILT_IN_STREAMS.values()
        ):
            endless.add(node)
        if isinstance(node, Scan) and node.name in unbound:
            declared = catalog.inputs[node.name].declaration
            is_barred = not (declared.optional or declared.schedule)
        else:
            is_barred = _needs_more(node, endless)
        if is_barred or not barred.isdisjoint(node.inputs):
            barred.add(node)
    computed = {*written.values(), catalog.stream(ALARMS)}
    return {name: node for name, node in streams.items() if node in computed or node not in barred}


def results_of(program: Program) -> dict[str, Node]:
    results = program.results
    return results | {TAP + name: node for name, node in watchable(program).items()}


def _needs_more(node: Node, endless: set[Node]) -> bool:
    if isinstance(node, Activate):
        return any(isinstance(each.implementation, Unimplemented) for each in node.actors)
    if isinstance(node, TableJoin) and not node.retracts:
        return node.right in endless
    never_ends = node in endless or not node.bounded
    return isinstance(node, Invoke) or (node.needs_all_input and never_ends and not node.retracts)
