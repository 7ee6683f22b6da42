"""Which steps depend on the order of their rows, and where a view has the embedded order."""

from tidegate.functions.aggregates import AggregateFunction
from tidegate.plan import nodes
from tidegate.plan.nodes import Node, OverCall, Plan

_BLIND_TO_TIES = ("rank", "dense_rank", "percent_rank")


def reads_order(node: Node) -> tuple[Node, ...]:
    """Return the inputs whose order can change the node's values, and not just their order."""
    match node:
        case nodes.Aggregate():
            reads = any(AggregateFunction.of(call).depends_on_order for _, call in node.calls)
        case nodes.Over():
            reads = any(map(_sees_ties, node.calls))
        case nodes.TopN():
            reads = node.method == "row_number"
        case nodes.Sort():
            reads = node.limit is not None
        case nodes.TemporalJoin():
            return (node.right,)
        case _:
            reads = isinstance(node, nodes.Limit)
    return node.inputs if reads else ()


def inherits_order(node: Node) -> tuple[Node, ...]:
    """Return the inputs whose order is part of the node's own."""
    match node:
        case nodes.Aggregate() | nodes.Fill():
            return ()
        case nodes.Join() if isinstance(node, nodes.TemporalJoin) or node.kind in ("semi", "anti"):
            return (node.left,)
    return node.inputs


def keeps_exact_order(node: Node) -> bool:
    """Streams are merged by the watermarks that their rows met, which their views do not know."""
    waiting, seen = [node], set()
    while waiting:
        if (each := waiting.pop()) not in seen:
            if _merges_streams(each):
                return False
            seen.add(each)
            waiting += inherits_order(each)
    return True


def reads_tables(node: Node) -> bool:
    """Whether all of its inputs have ended before any stream's first row."""
    return all(scan.time is None for scan in _scans(node))


def _merges_streams(node: Node) -> bool:
    if isinstance(node, nodes.Union):
        return bool(_scans(node))
    return isinstance(node, nodes.IntervalJoin)


def _scans(node: Node) -> list[nodes.Scan]:
    return [each for each in Plan({"": node}).nodes if isinstance(each, nodes.Scan)]


def _sees_ties(over: OverCall) -> bool:
    function, frame = AggregateFunction.of(over.call), over.frame
    if function.name in _BLIND_TO_TIES:
        return False
    counts_rows = frame.unit == "rows" and (frame.start, frame.end) != (None, None)
    return counts_rows or function.depends_on_order or function.needs_over
