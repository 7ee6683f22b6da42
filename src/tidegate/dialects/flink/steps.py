"""Goes through a plan, and gives each node to the function that prints its kind."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace

from tidegate.diagnostics import Mistakes, Span
from tidegate.dialects.dialect import FLINK
from tidegate.dialects.flink import groups, joins, ordering, patterns, rows, windows
from tidegate.dialects.flink.brackets import as_stream
from tidegate.dialects.flink.views import Script, View, comment, place_of
from tidegate.plan import nodes
from tidegate.plan.nodes import Node, Plan, Scan
from tidegate.plan.nodes.patterns import Match
from tidegate.plan.nodes.relations import Streamed

OPERATORS: dict[type[Node], tuple[str, Callable[..., View]]] = {
    nodes.Values: ("constants", rows.values),
    nodes.Project: ("selected", rows.project),
    nodes.Filter: ("filtered", rows.filter_),
    nodes.Retime: ("timed", rows.retime),
    nodes.Unnest: ("elements", rows.unnest),
    nodes.Union: ("together", rows.union),
    nodes.Window: ("windowed", windows.window),
    nodes.Aggregate: ("grouped", groups.aggregate),
    nodes.Over: ("framed", ordering.over),
    nodes.TopN: ("best", ordering.top_n),
    nodes.Sort: ("sorted", ordering.sort),
    nodes.Limit: ("limited", ordering.limit),
    nodes.TableJoin: ("joined", joins.table_join),
    nodes.WindowJoin: ("joined", joins.window_join),
    nodes.IntervalJoin: ("joined", joins.interval_join),
    nodes.TemporalJoin: ("joined", joins.temporal_join),
    Match: ("matched", patterns.match),
}
"""For each kind of node, the name of a view that the program gave none, and what prints it."""

_LACKS = {
    "grouping": "FILL",
    "relations": "a result whose rows can change",
    "contexts": "a context",
    "rules": "rules and controllers",
    "services": "a call of a service",
    "timetables": "PERIODS or `duration_where`",
}


def translate(
    script: Script,
    plan: Plan,
    names: Mapping[Node, str],
    read: Callable[[Scan], View],
    mistakes: Mistakes,
) -> dict[str, View]:
    """Return the view of each output. A step that is refused does not hide those after it."""
    plan = _without_brackets(plan, mistakes)
    views: dict[Node, View] = {}
    spans: dict[Node, Span | None] = {}
    for node in plan.nodes:
        spans[node] = span = node.span or next((spans[each] for each in node.inputs), None)
        bounds = node.window and (node.window.start or "", node.window.end or "")
        views[node] = View("refused", (*node.schema.names, *(bounds or ())), window=bounds or ())
        first = len(script.statements)
        with mistakes.gathered(span):
            if isinstance(node, Scan):
                views[node] = replace(read(node), columns=node.schema.names)
                continue
            if _is_already_refused(node):
                continue
            usual, print_ = _operator(script, node)
            name = names.get(node.written or node, usual)
            views[node] = print_(script, name, node, *(views[each] for each in node.inputs))
        if span and script.statements[first:]:
            script.statements[first] = f"{comment(place_of(span))}\n{script.statements[first]}"
    return {name: views[node] for name, node in plan.outputs.items()}


def _is_already_refused(node: Node) -> bool:
    return any(each.retracts for each in node.inputs)


def _operator(script: Script, node: Node) -> tuple[str, Callable[..., View]]:
    if type(node) not in OPERATORS:
        family = type(node).__module__.rpartition(".")[2]
        hint = "export the streams before it with --output, or run it with Tidegate or on Spark"
        raise FLINK.refusal(_LACKS.get(family, "this step"), hint=hint)
    if script.live and node.needs_all_input:
        hint = "in a live job Flink would change rows that it has given: group by a window"
        raise FLINK.refusal("a step that waits for the end of its input", hint=hint)
    return OPERATORS[type(node)]


def _without_brackets(plan: Plan, mistakes: Mistakes) -> Plan:
    copies: dict[Node, Node] = {}
    for node in plan.nodes:
        copies[node] = copy = node.with_inputs([copies[each] for each in node.inputs])
        if isinstance(copy, Streamed):
            # If it is refused, the steps after it are still looked at.
            copies[node] = Scan("", copy.schema, copy.instant, not copy.bounded)
            with mistakes.gathered(node.span):
                copies[node] = _timed(as_stream(copy, plan.zone), copy)
    return replace(plan, outputs={name: copies[node] for name, node in plan.outputs.items()})


def _timed(stream: Node, node: Streamed) -> Node:
    if node.instant in stream.times:
        return stream
    return nodes.Retime(stream, node.instant, None if stream.bounded else 0, span=node.span)
