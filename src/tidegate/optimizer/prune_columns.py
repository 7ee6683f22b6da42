"""Drops the columns and calls that nothing reads, down to the scans.

A shared step keeps what any of its readers needs, so it stays one step. Whatever can fail is kept,
since it decides which rows go on.
"""

from collections.abc import Set
from dataclasses import replace

from tidegate.optimizer.rewriting import on_inputs
from tidegate.plan.nodes import (
    Aggregate,
    Join,
    Node,
    Over,
    OverCall,
    Plan,
    Project,
    Scan,
    Sort,
    TopN,
    Union,
    Unnest,
    Window,
)
from tidegate.plan.nodes.relations import Origin, Streamed
from tidegate.plan.nodes.rows import copies
from tidegate.plan.windows import Session, window_names


def wanted_columns(plan: Plan) -> dict[Node, set[str]]:
    """Return the columns of each node that are read."""
    wanted: dict[Node, set[str]] = {node: set() for node in plan.nodes}
    for output in plan.outputs.values():
        wanted[output].update(output.schema.names)
    for node in reversed(plan.nodes):
        needed = _trimmed(node, wanted[node]).needed(wanted[node])
        for source in node.inputs:
            wanted[source].update(name for name in source.schema.names if name in needed)
    return wanted


def prune_columns(plan: Plan) -> Plan:
    wanted, pruned = wanted_columns(plan), dict[Node, Node]()
    for node in plan.nodes:
        step = _trimmed(node, wanted[node])
        inputs = [pruned[source] for source in node.inputs]
        if _copies_rows(step):
            needed = step.needed(wanted[node])
            inputs = [_narrowed(source, needed) for source in inputs]
        pruned[node] = on_inputs(step, inputs)
    return replace(plan, outputs={name: pruned[node] for name, node in plan.outputs.items()})


def _trimmed(node: Node, wanted: Set[str]) -> Node:
    """Return the node without the columns of its own that can go."""
    match node:
        case Scan():
            names = (name for name in node.schema.names if name in wanted or name in node.times)
            return replace(node, schema=node.schema.select(names))
        case Project():
            kept = wanted | _window_columns_behind(node, wanted)
            columns = (pair for pair in node.columns if pair[0] in kept or pair[1].can_fail)
            return replace(node, columns=tuple(columns))
        case Aggregate():
            calls = (pair for pair in node.calls if pair[0] in wanted or pair[1].can_fail)
            return replace(node, calls=tuple(calls))
        case Over():
            return replace(node, calls=_over_calls(node, wanted))
    return node


def _window_columns_behind(project: Project, wanted: Set[str]) -> set[str]:
    """Only the first copy of a window column stands for the window; no other may take its place."""
    copied = (copies(project.columns, name) for name in window_names(project.input.window))
    return {names[0] for names in copied if not wanted.isdisjoint(names)}


def _over_calls(node: Over, wanted: Set[str]) -> tuple[OverCall, ...]:
    """The step itself stays, and waits as long: it orders the rows, and may leave late ones out."""
    kept = [over for over in node.calls if over.name in wanted or over.call.can_fail]
    waiting = [over for over in node.calls if over.frame.looks_ahead] or node.calls
    if not any(over in waiting for over in kept):
        kept += waiting[:1]
    return tuple(over for over in node.calls if over in kept)


def _copies_rows(node: Node) -> bool:
    """Whether it keeps or copies whole rows, so that a column that it does not need has a cost."""
    if isinstance(node, Window):
        return isinstance(node.shape, Session)
    return isinstance(node, Join | Over | TopN | Sort | Union | Unnest | Origin | Streamed)


def _narrowed(source: Node, needed: Set[str]) -> Node:
    names = [name for name in source.schema.names if name in needed]
    if len(names) == len(source.schema):
        return source
    return Project(source, tuple((name, source.column(name)) for name in names), span=source.span)
