"""Computes a plan over a state folder's past on a cluster, as if that past were sorted files."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl

from tidegate.engines.embedded.demands import needs_time
from tidegate.plan.nodes import Plan, Scan
from tidegate.project.program import Binding
from tidegate.runtime.history.description import Description
from tidegate.runtime.history.past import Period
from tidegate.runtime.report import Report
from tidegate.runtime.stages.cluster import Cluster
from tidegate.runtime.stages.file_splits import Cuts, splits_of
from tidegate.runtime.stages.history_splits import (
    Moment,
    ReplaySplit,
    StoredSplit,
    shares,
    stretches,
)
from tidegate.runtime.stages.job import Job
from tidegate.runtime.stages.optimism import Optimism
from tidegate.runtime.stages.planning import feed_of, for_clusters, job_for
from tidegate.runtime.stages.splits import Feed, Split
from tidegate.runtime.stages.totals import Totals
from tidegate.storage.folder import StateFolder

Stored = tuple[Scan, Period, Sequence[str]]
"""A stream to take as history has it, the times that are wanted, and the streams that fill it."""


class OnHistory:
    def __init__(
        self,
        plan: Plan,
        folder: StateFolder,
        inputs: Mapping[str, Description],
        stored: Sequence[Stored],
        bindings: Sequence[Binding] = (),
    ) -> None:
        """Of the `bindings`, a live one has its messages decoded afresh, and a file is read."""
        self._plan, self._inputs, self._moment = for_clusters(plan), inputs, Moment.now(folder)
        self._stored = {scan.name: (scan, period, members) for scan, period, members in stored}
        feeds = [replace(feed_of(each), watermark_delay=None, live=False) for each in bindings]
        for scan, _, _ in stored:
            time = scan.time if needs_time(plan, scan.name) else None
            feeds.append(Feed(scan.name, scan.name, time))
        self._feeds = sorted(feeds, key=lambda feed: (bool(feed.time_column), feed.stream))
        self.report = Report()

    def results(self, connect: Callable[[str], Cluster[Any]]) -> Iterator[tuple[str, pl.DataFrame]]:
        with closing(connect(self._plan.zone)) as cluster:
            planner = partial(job_for, self._plan, self._feeds, cluster.slots)
            splitter = partial(self._splits, cluster.slots)
            batch = Optimism(cluster, self._plan.zone).computed(planner, splitter)
            batch.settle({})
            totals = Totals()
            totals.add(batch.ledger, {})
            self.report = totals.report
            for name, stage in batch.job.layout.outputs.items():
                yield from ((name, rows) for rows in batch.results(stage))

    def _splits(self, slots: int, job: Job, cuts: Mapping[str, Cuts]) -> list[Split]:
        moment, found = self._moment, list[Split]()
        replayed = [f.stream for f in job.feeds if f.binding and f.binding.source.live]
        for place, feed in enumerate(job.feeds):
            if feed.binding is None:
                scan, period, members = self._stored[feed.stream]
                for member in members:
                    own = replace(scan, name=member)
                    for share in shares(moment, member, self._inputs.get(member), slots):
                        found.append(
                            StoredSplit(0, place, moment, self._inputs, own, period, share)
                        )
            elif feed.binding.source.live:
                for start, stop in stretches(moment, replayed, slots):
                    found.append(ReplaySplit(0, place, moment.folder, start, stop))
            else:
                found += splits_of(feed, place, cuts, slots)
        return [replace(split, number=number) for number, split in enumerate(found)]
