"""Which steps of a plan the cluster's own engine runs, and which it hosts."""

from collections.abc import Callable, Collection

from tidegate.engines.stages.partitioning import Anywhere, spread
from tidegate.plan import nodes
from tidegate.plan.nodes import Node, Plan

_KEEP_THE_WATERMARK = (
    nodes.Scan,
    nodes.Project,
    nodes.Filter,
    nodes.Unnest,
    nodes.Union,
    nodes.Window,
    nodes.Aggregate,
)


class Placement:
    """A hosted step needs its rows' places in the order of events, which native steps lose.

    So all that it reads is hosted too, down to any aggregate: the place of a window's result
    follows from the window's end.
    """

    def __init__(
        self, plan: Plan, is_native: Callable[[Node], bool], never: Collection[Node] = ()
    ) -> None:
        """The sources that are `never` native can only be read by hosted steps."""
        able = {node for node in plan.nodes if node not in never and is_native(node)}
        self._plain: set[Node] = set()
        for node in plan.nodes:
            if node in able and self._keeps_the_watermark(node):
                self._plain.add(node)
        self.hosted: set[Node] = set()
        self.early: list[Node] = []
        """The native steps that hosted ones read."""
        wanted = {node for node in plan.nodes if node not in able}
        for node in reversed(plan.nodes):
            if node in wanted and isinstance(node, nodes.Aggregate) and node in self._plain:
                self.early.append(node)
            elif node in wanted:
                self.hosted.add(node)
                wanted.update(node.inputs)
        self.hosted -= {node for node in able if isinstance(node, nodes.Scan)}
        self.late = self._native_results(plan)
        """The other results that are native."""
        below = _down_to(self.late, self.hosted)
        self.handed_on = [node for node in plan.nodes if node in below and node in self.hosted]
        """The hosted steps that native ones read."""
        self.native = (below - self.hosted) | _down_to(self.early, ())

    def _keeps_the_watermark(self, node: Node) -> bool:
        """Whether it is native all the way down, with the watermark of its inputs."""
        if not self._plain.issuperset(node.inputs):
            return False
        if isinstance(node, nodes.TableJoin):
            return not any(each.time for each in Plan({"": node.right}).nodes)
        return isinstance(node, _KEEP_THE_WATERMARK)

    def _native_results(self, plan: Plan) -> list[Node]:
        """Row steps that end a hosted stretch stay in it, and spare its rows two conversions."""
        found = []
        for result in dict.fromkeys(plan.outputs.values()):
            node = result
            while node not in self.hosted and spread(node) == (Anywhere(),) and node.inputs:
                (node,) = node.inputs
            if not (node in self.hosted or result in self.early or not result.inputs):
                found.append(result)
        return found


def _down_to(tops: Collection[Node], bounds: Collection[Node]) -> set[Node]:
    found, pending = set(), list(tops)
    while pending:
        if (node := pending.pop()) not in found:
            found.add(node)
            pending += () if node in bounds else node.inputs
    return found
