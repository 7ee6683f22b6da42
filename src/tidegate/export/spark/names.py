"""Names each step after the stream that it is, or that it leads to."""

import re
from collections.abc import Mapping

from tidegate.catalog.built_in import SET_ASIDE_STREAMS
from tidegate.plan import nodes
from tidegate.plan.names import unused
from tidegate.plan.nodes import Node, Plan

_ROLES: dict[type[Node], str] = {
    nodes.Filter: "kept",
    nodes.Project: "columns",
    nodes.Window: "windows",
    nodes.Aggregate: "groups",
    nodes.Over: "frames",
    nodes.TopN: "best",
    nodes.Sort: "sorted",
    nodes.Retime: "timed",
    nodes.Unnest: "elements",
}


def view_names(plan: Plan, streams: Mapping[str, Node]) -> dict[Node, str]:
    written = {node: name for name, node in reversed(list(streams.items()))}
    own = {node: name for name, node in reversed(list(plan.outputs.items()))}
    for node in plan.nodes:
        if name := node.name if isinstance(node, nodes.Scan) else written.get(node.written or node):
            own[node] = name
    stems = dict(own)
    for node in reversed(plan.nodes):
        for source in node.inputs:
            stems.setdefault(source, stems[node])
    names: dict[Node, str] = {}
    for node in sorted(
        plan.nodes, key=lambda each: (not isinstance(each, nodes.Scan), each not in own)
    ):
        wanted = _plain(own.get(node) or f"{stems[node]} {_role(node)}")
        names[node] = unused(wanted, [*SET_ASIDE_STREAMS, *names.values()])
    return names


def _role(node: Node) -> str:
    return (
        "joined"
        if isinstance(node, nodes.Join)
        else _ROLES.get(type(node), type(node).__name__.lower())
    )


def _plain(name: str) -> str:
    """Two underscores are left to divide a view's name from those of its stages."""
    return re.sub("[^A-Za-z0-9]+", "_", name).strip("_") or "rows"
