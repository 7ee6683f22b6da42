"""Which steps act on the watermark that a row met, and which only pass it on."""

from tidegate.plan import nodes
from tidegate.plan.nodes import Node
from tidegate.plan.nodes.timetables import Periods
from tidegate.plan.windows import Session

_ROW_BY_ROW = (nodes.Project, nodes.Filter, nodes.HoldBack, nodes.Unnest, nodes.Union, nodes.Limit)


def heeds_watermark(node: Node) -> tuple[Node, ...]:
    """Return the inputs in which a row behind its watermark can change the node's rows."""
    match node:
        case nodes.Window():
            heeds = isinstance(node.shape, Session)
        case nodes.Aggregate() | nodes.TopN() | nodes.Over():
            heeds = not node.needs_all_input
        case _:
            heeds = isinstance(node, nodes.WindowJoin | nodes.IntervalJoin | nodes.TemporalJoin)
    return node.inputs if heeds else ()


def passes_watermark(node: Node) -> tuple[Node, ...]:
    if isinstance(node, nodes.TableJoin):
        return (node.left,)
    if isinstance(node, Periods):
        return (node.input,)
    is_grid = isinstance(node, nodes.Window) and not heeds_watermark(node)
    return node.inputs if is_grid or isinstance(node, _ROW_BY_ROW) else ()
