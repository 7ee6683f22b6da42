"""Lays calls to services over a stream or a relation."""

from collections.abc import Sequence

from tidegate.diagnostics import Span
from tidegate.plan.builder.columns import Names, columns_of, exposing, project
from tidegate.plan.nodes import Node
from tidegate.plan.nodes.services import Check, Invoke


def invoke(node: Node, checks: Sequence[Check], names: Names, *, span: Span | None = None) -> Node:
    """A query need not select its rows' time for it to be the cause of their calls."""
    rows, cause = exposing(node, _instant) or (node, None)
    if cause is not None and cause not in node.schema:
        carried, cause = rows.column(cause), names.fresh(cause)
        rows = project(rows, [*columns_of(node), (cause, carried)], span=span)
    return Invoke(rows, tuple(checks), cause, span=span)


def _instant(node: Node) -> str | None:
    return node.time or (node.window.end if node.window else None)
