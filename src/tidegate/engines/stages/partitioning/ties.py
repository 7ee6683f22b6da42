"""The order of the rows that key groups release together."""

from tidegate.plan import nodes
from tidegate.plan.behaviour import VALUE
from tidegate.plan.nodes import Node, SortKey
from tidegate.plan.nodes.contexts import Publish
from tidegate.plan.windows import Session


def tie_order(node: Node) -> tuple[SortKey, ...]:
    """Return the columns that order the rows of one event. Rows that tie keep their own order."""
    return tuple(SortKey(name) for name in dict.fromkeys(_columns(node)) if name)


def _columns(node: Node) -> tuple[str | None, ...]:
    end = node.window and node.window.end
    match node:
        case nodes.Aggregate():
            return end, node.window and node.window.start, *node.series_keys
        case nodes.Window(shape=Session(keys=keys)):
            return end, *keys
        case nodes.Fill():
            return node.input.window and node.input.window.end, *node.keys
        case nodes.Over():
            return end if node.within_window else node.time, *node.keys
        case nodes.TopN():
            return end, *node.keys
        case Publish(gathers=True):
            return tuple(name for name in node.schema.names if name != VALUE)
        case nodes.WindowJoin():
            return end, *_columns(node.left)
        case nodes.TemporalJoin():
            return (node.left_time,)
    return ()
