"""What a bounded job assumes until its rows show otherwise. It then starts again."""

from collections.abc import Callable, Sequence
from typing import Generic

from tidegate.engines.stages.placement import Placement
from tidegate.plan.nodes import Node, Plan, Retime, Scan
from tidegate.runtime.bounded.traits import is_stateless
from tidegate.runtime.stages.batch import Batch
from tidegate.runtime.stages.cluster import Cluster, Pile, StepFailedError
from tidegate.runtime.stages.file_splits import Cuts, RecutError
from tidegate.runtime.stages.job import Job
from tidegate.runtime.stages.splits import Split

Planner = Callable[[Callable[[Node], bool]], tuple[Job, Placement]]
Splitter = Callable[[Job, dict[str, Cuts]], Sequence[Split]]


class Optimism(Generic[Pile]):
    """Files can be cut anywhere, no row is late, and none fails in a native step."""

    def __init__(self, cluster: Cluster[Pile], zone: str) -> None:
        self.cluster, self._zone = cluster, zone
        self._cuts: dict[str, Cuts] = {}
        self._hosted: set[str] = set()

    def computed(
        self,
        planner: Planner,
        splitter: Splitter,
        queried: Sequence[str] = (),
        announce: Callable[[Job, Placement], None] | None = None,
    ) -> Batch[Pile]:
        """Return a batch whose steps have all run, on assumptions that held."""
        while True:
            job, placement = planner(self._is_native)
            splits = splitter(job, self._cuts)
            if announce:
                announce(job, placement)
            self.cluster.begin(job, splits)
            batch, announce = Batch(self.cluster, job, splits), None
            try:
                batch.compute(placement, queried)
            except RecutError as recut:
                self._cuts[recut.feed] = recut.fewer
            except StepFailedError as failure:
                self._hosted.add(failure.node_id)
            else:
                if not (misled := _misled(batch, placement)):
                    return batch
                self._hosted |= misled

    def _is_native(self, node: Node) -> bool:
        """A time that is computed can make rows late, which no reader would notice."""
        retimes = isinstance(node, Retime) and node.delay is not None
        return not (retimes or node.id in self._hosted) and self.cluster.is_native(node, self._zone)


def _misled(batch: Batch[Pile], placement: Placement) -> set[str]:
    """Return the native steps that may have taken a row which they should have found late."""
    behind, found = batch.ledger.streams_behind, set()
    for node in placement.native if behind or batch.ledger.handed_behind else ():
        below = Plan({"": node}).nodes
        reads_behind = any(isinstance(each, Scan) and each.name in behind for each in below)
        is_handed = batch.ledger.handed_behind and not set(below).isdisjoint(placement.handed_on)
        if (reads_behind or is_handed) and not is_stateless([node]):
            found.add(node.id)
    return found
