"""One try at a bounded job: which tasks the cluster runs, and in what order."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from itertools import chain, groupby
from operator import attrgetter
from typing import Generic

import polars as pl

from tidegate.engines.embedded import SORTED_DELAY
from tidegate.engines.embedded.progress import END_OF_TIME, NO_WATERMARK
from tidegate.engines.stages.layout import Stage
from tidegate.engines.stages.placement import Placement
from tidegate.plan.nodes import Node, Plan
from tidegate.runtime.outputs import scanned
from tidegate.runtime.stages.cluster import Cluster, Pile
from tidegate.runtime.stages.job import Job
from tidegate.runtime.stages.key_group import KeyGroup
from tidegate.runtime.stages.ledger import Ledger
from tidegate.runtime.stages.parcels import DRIVER, FIRST_TURN, READ, SETTLE, Marker, Parcel
from tidegate.runtime.stages.splits import Split
from tidegate.runtime.stages.tasks import reading_order, settling_order, work


class Batch(Generic[Pile]):
    def __init__(
        self, cluster: Cluster[Pile], job: Job, splits: Sequence[Split], piles: Sequence[Pile] = ()
    ) -> None:
        """`piles` are what has been made already."""
        self.job, self.ledger = job, Ledger(job.feeds)
        self.piles = list(piles)
        self._cluster, self._splits = cluster, splits
        self._heard = 0

    def compute(self, placement: Placement, queried: Collection[str]) -> None:
        """Run all that needs no writer. `queried` are the set-aside streams that steps read."""
        job, cluster, layout = self.job, self._cluster, self.job.layout
        self._read(split for split in self._splits if job.anchors_of(job.feeds[split.feed].stream))
        if constants := job.constants(len(self._splits)):
            self._on_driver([reading_order(constants)])
        if placement.early:
            cluster.compute(placement.early)
            self._complete()
            self.piles.append(cluster.native({n: self._marker(n) for n in placement.early}, ()))
        self._host(lambda stage: stage.level < layout.second_level)
        if queried:
            self._complete()
            self.settle({name: name for name in queried})
            self._host(lambda stage: stage.level >= layout.second_level)
        if placement.late:
            ended = Marker(end=(NO_WATERMARK, FIRST_TURN), lag=END_OF_TIME)
            self.piles.append(cluster.native(dict.fromkeys(placement.late, ended), self.piles))
        self._complete()

    def settle(self, listeners: Mapping[str, str]) -> None:
        """Account for every record, and give those that were set aside to the `listeners`."""
        far = []
        for order in self.ledger.settlements(listeners, always=bool(self._splits)):
            if order.split and self.job.feeds[order.split.feed].on_driver:
                verdicts = self._cluster.fetch(self.piles, SETTLE, order.group)
                self._on_driver(chain([settling_order(order)], verdicts))
            else:
                far.append(settling_order(order))
        if far:
            self._work([self._cluster.scatter(far), *self.piles], [SETTLE], len(far))
        self.listen()

    def write(self, stages: Collection[Stage], orders: Iterable[Parcel] = ()) -> None:
        """Have workers write some results.

        The pile is not kept, since a cluster that lost it would make it, and so write, again.
        """
        if stages:
            told = [self._cluster.scatter(given)] if (given := list(orders)) else []
            to = [stage.number for stage in stages]
            notes = self._cluster.work([*told, *self.piles], to, len(stages))
            self.ledger.take(self._cluster.fetch([notes], DRIVER))

    def results(self, stage: Stage) -> Iterator[pl.DataFrame]:
        """Bring a result to the driver."""
        if stage.number not in self.ledger.filled:
            return iter(())
        return KeyGroup(self.job, stage, 0).results(self._cluster.fetch(self.piles, stage.number))

    def listen(self) -> None:
        """Have the cluster make every pile, and take the notes in them."""
        if unheard := self.piles[self._heard :]:
            self.ledger.take(self._cluster.fetch(unheard, DRIVER))
        self._heard = len(self.piles)

    def _complete(self) -> None:
        """Read the splits that no step needed to the end, since their rows still count."""
        self.listen()
        for read in self._cluster.reads:
            self.ledger.note(read)
        self._read(split for split in self._splits if split.number not in self.ledger.reads)
        self.listen()

    def _read(self, splits: Iterable[Split]) -> None:
        orders: dict[bool, list[Parcel]] = {True: [], False: []}
        for split in splits:
            orders[self.job.feeds[split.feed].on_driver].append(reading_order(split))
        if near := orders[True]:
            self._on_driver(near)
        if far := orders[False]:
            self._work([self._cluster.scatter(far)], [READ], len(far))

    def _host(self, is_due: Callable[[Stage], bool]) -> None:
        for _, level in groupby(filter(is_due, self.job.layout.stages), attrgetter("level")):
            stages = list(level)
            tasks = min(sum(map(self.job.groups_of, stages)), self.job.groups)
            self._work(self.piles, [stage.number for stage in stages], tasks)

    def _work(self, piles: Sequence[Pile], to: Collection[int], tasks: int) -> None:
        self.piles.append(self._cluster.work(list(piles), to, tasks))

    def _on_driver(self, parcels: Iterable[Parcel]) -> None:
        self.piles.append(self._cluster.scatter(work(self.job, parcels)))

    def _marker(self, node: Node) -> Marker:
        """A native step that hosted ones read has the watermark of its inputs, and their end."""
        streams = scanned(Plan({"": node}))
        reads = self.ledger.reads.values()
        own = (each.marker for each in reads if self.job.feeds[each.split.feed].stream in streams)
        end = max(marker.end for marker in own if marker.end)
        lag = SORTED_DELAY if node.window else END_OF_TIME
        return Marker(watermark=end[0], end=end, lag=lag, ascends=False)
