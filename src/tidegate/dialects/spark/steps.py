"""One form for each kind of plan node that has one."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from tidegate.diagnostics import Diagnostic, ProgramError
from tidegate.dialects.dialect import SPARK
from tidegate.dialects.spark import grouping, joins, ordering, rows, windows
from tidegate.dialects.spark.draft import Draft, ascending
from tidegate.dialects.spark.ties import keeps_exact_order, reads_order
from tidegate.dialects.spark.views import HIDDEN, POSITION, Manner, Query, View
from tidegate.plan import nodes
from tidegate.plan.nodes import Node

Forms = Mapping[type[Node], Callable[..., Query]]

BOUNDED: Forms = {
    nodes.Values: rows.values,
    nodes.Project: rows.project,
    nodes.Filter: rows.filter_,
    nodes.Retime: rows.retime,
    nodes.HoldBack: rows.hold_back,
    nodes.Unnest: rows.unnest,
    nodes.Union: rows.union,
    nodes.Window: windows.window,
    nodes.Aggregate: grouping.aggregate,
    nodes.Over: ordering.over_,
    nodes.TopN: ordering.top_n,
    nodes.Sort: ordering.sort,
    nodes.Limit: ordering.limit,
    nodes.TableJoin: joins.table_join,
    nodes.WindowJoin: joins.window_join,
    nodes.IntervalJoin: joins.interval_join,
    nodes.TemporalJoin: joins.temporal_join,
}
_FOR_THE_ENGINE = Manner()
_BY_MODULE = {
    "contexts": "a context",
    "grouping": "FILL",
    "patterns": "a pattern",
    "relations": "a running result or a bracket window",
    "rules": "a rule",
    "services": "a service call",
    "timetables": "PERIODS or `duration_where`",
}


def query(
    node: Node,
    sources: Sequence[View],
    zone: str,
    manner: Manner = _FOR_THE_ENGINE,
    forms: Forms = BOUNDED,
) -> Query:
    """Return the node's query of one view for each input, or raise why it has none."""
    try:
        _require_form(node, forms)
        return forms[type(node)](Draft(node, zone, manner), node, *sources)
    except ProgramError as error:
        placed = (replace(each, span=each.span or node.span) for each in error.diagnostics)
        raise ProgramError(placed) from None


def refusal(node: Node, zone: str) -> Diagnostic | None:
    """Say why a node has no native form on bounded input, if it has none."""
    try:
        if isinstance(node, nodes.Scan):
            require_columns(node)
        else:
            query(node, [View("source", ascending(POSITION)) for _ in node.inputs], zone)
    except ProgramError as error:
        return error.diagnostics[0]
    return None


def _require_form(node: Node, forms: Forms) -> None:
    if type(node) not in forms:
        module = type(node).__module__.rpartition(".")[2]
        live = "this step on live input" if type(node) in BOUNDED else None
        raise SPARK.refusal(live or _BY_MODULE.get(module, "this step"))
    if any(each.retracts for each in (node, *node.inputs)):
        raise SPARK.refusal("a step on a changing relation")
    if not all(map(keeps_exact_order, reads_order(node))):
        raise SPARK.refusal("a step that depends on the order in which two streams were merged")
    for each in (node, *node.inputs):
        require_columns(each)


def require_columns(node: Node) -> None:
    for field in node.schema:
        spelt = f"{SPARK.identifier(field.name)} {SPARK.type(field.type)}"
        if field.name.startswith(HIDDEN) or "\n" in spelt or "\r" in spelt:
            raise SPARK.refusal(f"a column named {field.name!r}", node.span)
