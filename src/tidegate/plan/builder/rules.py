"""Lays rules over streams, and takes their alarms and requests apart."""

from collections.abc import Sequence
from dataclasses import replace

from tidegate.plan.builder.columns import Names, select
from tidegate.plan.nodes import Aggregate, Filter, Node, Project, Union
from tidegate.plan.nodes.rules import Rules, Trigger
from tidegate.plan.requests import REQUEST_SCHEMA
from tidegate.plan.types import TIMESTAMP


def clocked(node: Node) -> tuple[Node, str | None]:
    """Return a stream with the column that rules take as its rows' time, if it can have one.

    A query need not select its time for that: the column is carried out of it.
    """
    if carried := _with_time(node, hidden=False):
        return carried
    stamps = [field.name for field in node.schema if field.type == TIMESTAMP]
    return node, stamps[0] if len(stamps) == 1 else None


def _with_time(node: Node, *, hidden: bool) -> tuple[Node, str] | None:
    window = node.window
    end = window.end if window else None
    if hidden and window and end and node.time == window.time:
        return node, end
    if name := node.time or end:
        return node, name
    if not isinstance(node, Project | Filter) or not (found := _with_time(node.input, hidden=True)):
        return None
    source, name = found
    if isinstance(node, Filter):
        return replace(node, input=source), name
    fresh = Names(node.schema.names).fresh(name)
    return replace(node, input=source, columns=(*node.columns, (fresh, source.column(name)))), fresh


def rules(
    stream: Node, triggers: Sequence[Trigger], acknowledgements: Node, declared: Node | None
) -> Rules:
    source, time = clocked(stream)
    return Rules(
        source,
        tuple(triggers),
        time,
        stream.id,
        acknowledgements if any(each.is_alarm for each in triggers) else None,
        declared if any(each.silence for each in triggers) else None,
        _unfiltered(source) if source.bounded and any(each.waits for each in triggers) else None,
        span=triggers[0].span,
    )


def _unfiltered(node: Node) -> Node | None:
    found = None
    while isinstance(node, Project | Filter):
        found = node.input if isinstance(node, Filter) and node.input.time else found
        node = node.input
    return None if isinstance(node, Aggregate) else found


def requests_of(node: Rules) -> Node:
    requests = Filter(node, node.column("is_request")) if node.acknowledgements else node
    return select(requests, REQUEST_SCHEMA.names, span=node.span)


def united(parts: Sequence[Node]) -> Node:
    return parts[0] if len(parts) == 1 else Union(tuple(parts))


def sightings(rows: Node, attributes: Sequence[str]) -> Node:
    """Return what a device's traffic, or its table of instances, says of who exists."""
    return select(rows, ["id", *attributes], span=rows.span)
