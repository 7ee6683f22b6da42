"""Runs a query in key groups, in this process, and compares it with the embedded engine."""

from collections import Counter
from dataclasses import replace

import polars as pl

from tests.cases.harness import Result, comparable
from tests.stages.in_process import InProcess, among
from tidegate.engines.stages.partitioning import ByKey, for_partitions, spread
from tidegate.frozen import frozen
from tidegate.optimizer import optimize
from tidegate.plan.nodes import Scan
from tidegate.runtime.records.arrivals import Arrival
from tidegate.runtime.stages.batch import Batch
from tidegate.runtime.stages.parcels import SETTLE
from tidegate.runtime.stages.planning import for_clusters, job_for
from tidegate.runtime.stages.splits import Feed, Reading, Split
from tidegate.runtime.stages.verdicts import DERIVED

WAYS = ((1, 1000, 3), (3, 9, None), (7, 4, 2))
"""How many groups there are, how many rows a split has, and how many a round may."""


@frozen
class FrameSplit(Split):
    rows: pl.DataFrame
    start: int

    def read(self, job, *, origins):
        return Reading(iter([Arrival(self.rows, None)]))


def in_groups(query, plan, groups, split_rows, round_rows):
    times = {node.name: node.time for node in plan.nodes if isinstance(node, Scan)}
    feeds = [Feed(n, n, times[n], feed.delay) for n, feed in query.feeds.items() if n in times]
    splits = []
    for place, feed in enumerate(feeds):
        rows = query.frames[feed.name]
        for start in range(0, max(rows.height, 1), split_rows):
            splits.append(FrameSplit(len(splits), place, rows.slice(start, split_rows), start))
    job, placement = job_for(for_clusters(plan), feeds, groups, lambda node: False)
    job, cluster = replace(job, batch_rows=round_rows), InProcess(groups)
    cluster.begin(job, splits)
    batch = Batch(cluster, job, splits)
    batch.compute(placement, ())
    frames = batch.results(job.layout.outputs["result"])
    result = Result([comparable(row) for frame in frames for row in frame.rows()])
    for parcel in among(batch.piles, [SETTLE]):
        if parcel.group == DERIVED:
            result.failed += parcel.rows.height
            continue
        split = splits[parcel.group]
        for row, reason in parcel.rows.rows():
            judged = result.late if reason is None else result.rejected
            judged.add((feeds[split.feed].name, split.start + row + 1))
    return result


def agreed(query, *, in_order=False, ways=WAYS, restored_in=None):
    """Return the embedded result, having checked that key groups give it too.

    With a folder, so must their steps in one group that is saved and restored as it goes.
    """
    plan, arranged = optimize(query.plan), list if in_order else Counter
    expected = query.run(plan)
    if restored_in:
        assert query.run(for_partitions(plan), [5], restored_in / "state") == expected
    for way in ways:
        result = in_groups(query, plan, *way)
        assert arranged(result.rows) == arranged(expected.rows), way
        assert (result.late, result.rejected) == (expected.late, expected.rejected), way
        assert result.failed == expected.failed, way
    return expected


def keyed(plan):
    """Return the kind of each step that runs by key."""
    nodes = for_partitions(optimize(plan)).nodes
    return [type(n).__name__ for n in nodes if any(isinstance(s, ByKey) for s in spread(n))]
