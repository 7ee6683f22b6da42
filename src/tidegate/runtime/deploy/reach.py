"""How far back the rows go that a piece of state depends on."""

from collections.abc import Iterable

from tidegate.plan import nodes
from tidegate.plan.brackets import Period
from tidegate.plan.nodes import Node, Plan
from tidegate.plan.nodes.relations import Slide, Streamed
from tidegate.plan.windows import HOUR, Regular
from tidegate.runtime.deploy.inventory import Piece

_CLOCK_CHANGE = HOUR
"""By how much a window of local days can be longer than it says."""


def reach(piece: Piece) -> int | None:
    """Return it in microseconds before the watermark, or None if any row may matter."""
    is_policy = piece.trigger is not None and not piece.trigger.is_alarm
    ends = piece.sources[:1] if is_policy else (piece.node,)
    reaches: dict[Node, int | None] = {}
    for node in Plan({end.id: end for end in ends}).nodes:
        own, before = _own(node), longest(reaches[source] for source in node.inputs)
        reaches[node] = None if own is None or before is None else own + before
    return longest(reaches[end] for end in ends)


def longest(reaches: Iterable[int | None]) -> int | None:
    found = list(reaches)
    return None if None in found else max(filter(None, found), default=0)


def _own(node: Node) -> int | None:
    match node:
        case nodes.Scan(live=True) | nodes.Project() | nodes.Filter() | nodes.Unnest():
            return 0
        case nodes.Union() | nodes.WindowJoin() | nodes.TopN():
            return 0
        case nodes.Window(shape=Regular(size=size)):
            return size + _CLOCK_CHANGE
        case nodes.Aggregate():
            return None if any(call.function.looks_back for _, call in node.calls) else 0
        case Slide(extent=Period(length=length)):
            cadences = (each for each in (node.sync, node.evaluate) if each)
            waits = [each.length if isinstance(each, Period) else None for each in cadences]
            return None if (wait := longest(waits)) is None else length + 2 * wait + _CLOCK_CHANGE
        case Streamed():
            return 0
        case nodes.IntervalJoin():
            return 2 * (abs(node.lower) + abs(node.upper))
        case nodes.Over(within_window=True):
            return 0
        case nodes.Over():
            frames = (over.frame for over in node.calls)
            return longest(
                abs(int(each.start)) if each.unit == "range" and each.start is not None else None
                for each in frames
            )
    return None
