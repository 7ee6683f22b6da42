"""Leaves out the calls whose results a result does not read, although a view selects them.

Each result is looked at alone. A call can fail, and one that only another result needs must not
cost this one its row. The calls that remain in several results are still made once.
"""

from collections.abc import Set
from dataclasses import replace

from tidegate.optimizer.prune_columns import wanted_columns
from tidegate.optimizer.rewriting import on_inputs
from tidegate.plan import builder
from tidegate.plan.expressions import Literal
from tidegate.plan.nodes import Node, Plan
from tidegate.plan.nodes.services import Invoke


def skip_unused_calls(plan: Plan) -> Plan:
    if not any(isinstance(node, Invoke) for node in plan.nodes):
        return plan
    return replace(plan, outputs={name: _spared(node) for name, node in plan.outputs.items()})


def _spared(result: Node) -> Node:
    """A call that goes can leave unused another that fed it."""
    plan, spared = Plan({"": result}), dict[Node, Node]()
    wanted = wanted_columns(plan)
    for node in plan.nodes:
        step = on_inputs(node, [spared[source] for source in node.inputs])
        spared[node] = _without_unused(step, wanted[node]) if isinstance(step, Invoke) else step
    return result if spared[result] == result else _spared(spared[result])


def _without_unused(node: Invoke, wanted: Set[str]) -> Node:
    checks = [
        each
        if each.condition
        else replace(each, calls=tuple(c for c in each.calls if not wanted.isdisjoint(c.results)))
        for each in node.checks
    ]
    kept = tuple(each for each in checks if each.calls)
    step = replace(node, checks=kept) if kept else node.input
    columns = (
        (name, step.column(name) if name in step.schema else Literal(None, type_))
        for name, type_ in node.schema.types.items()
    )
    return builder.project(step, columns, span=node.span)
