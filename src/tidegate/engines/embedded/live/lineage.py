"""Which inputs each node of a live plan is computed from, and what follows from that."""

from collections import defaultdict
from collections.abc import Collection

from tidegate.plan import nodes
from tidegate.plan.nodes import Node, Plan
from tidegate.plan.nodes.patterns import Match
from tidegate.plan.nodes.relations import Accumulate, Edits, Slide
from tidegate.plan.nodes.services import Invoke
from tidegate.plan.nodes.timetables import Carry, Placing


class Lineage:
    def __init__(self, plan: Plan, tables: Collection[str], live: Collection[str]) -> None:
        inputs: dict[Node, frozenset[str]] = {}
        self.inputs = inputs
        plain: set[Node] = set()
        self.leaders: defaultdict[str, set[str]] = defaultdict(set)
        """For a live stream, those that it is merged with, or that look up its versions."""
        self.versioned: set[str] = set()
        self.retimed = False
        """Whether some live rows have a time that the plan itself computes."""
        for node in plan.nodes:
            own = [node.name] if isinstance(node, nodes.Scan) else []
            inputs[node] = frozenset(own).union(*(inputs[source] for source in node.inputs))
            heard = inputs[node].intersection(live)
            by_row = isinstance(node, nodes.Scan | nodes.Project | nodes.Filter | nodes.Union)
            if by_row and plain.issuperset(node.inputs):
                plain.add(node)
                self._lead(heard, heard)
            elif isinstance(node, nodes.TemporalJoin):
                versions = heard - inputs[node.left]
                self.versioned |= versions
                self._lead(versions, heard - versions)
            elif node.retracts and len(node.inputs) > 1:
                self._lead(heard, heard)
            elif isinstance(node, Edits):
                self.versioned |= heard
            self.retimed |= isinstance(node, nodes.Retime) and bool(heard)
        self.tabular = {
            node for node, names in inputs.items() if names.issubset(tables) and not node.retracts
        }
        """The nodes that are computed from tables and constants alone."""

    def _lead(self, followers: frozenset[str], leaders: frozenset[str]) -> None:
        for stream in followers:
            if others := leaders - {stream}:
                self.leaders[stream] |= others


def waits_for_time(node: Node, source: Node) -> bool:
    """Whether a node holds a source's rows until later, when they would pass for news."""
    if node.retracts:
        return isinstance(node, Slide | Accumulate)
    if isinstance(node, nodes.TemporalJoin):
        return source != node.right
    if isinstance(node, Carry) and any(call.function.holds_state for _, call in node.calls):
        return False  # It takes them for states, and for nothing else.
    if isinstance(node, Placing):
        return source != node.timetable
    timed = nodes.Window | nodes.Aggregate | nodes.TopN | nodes.Over | nodes.IntervalJoin
    return isinstance(node, timed | nodes.WindowJoin | Match | Invoke)
