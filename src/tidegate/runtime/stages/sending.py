"""Takes an anchor's rows through the row steps after it, and out to the groups that need them."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import count

import numpy as np
import polars as pl

from tidegate.columnar.arrays import Ints, integers, runs, stable_order
from tidegate.columnar.digests import stable_hashes
from tidegate.columnar.frames import end_to_end, framed, taken
from tidegate.engines.embedded.batch import EVENT, Batch
from tidegate.engines.embedded.outcome import SetAside
from tidegate.engines.embedded.progress import END_OF_TIME, Progress
from tidegate.engines.embedded.steps import build_steps
from tidegate.engines.stages.layout import Stage
from tidegate.engines.stages.partitioning import ByKey, Everywhere
from tidegate.plan.nodes import Node, Plan
from tidegate.runtime.stages.job import Job
from tidegate.runtime.stages.notes import Filled, to_driver
from tidegate.runtime.stages.parcels import MARKERS, TURN, Marker, Parcel, packed
from tidegate.runtime.stages.verdicts import Verdicts

_PARCEL_BYTES = 1 << 20
_MOST_GATHERED = 64 << 20


class Sender:
    def __init__(
        self, job: Job, anchor: Node, number: int, verdicts: Verdicts, run: Collection[Node] = ()
    ) -> None:
        """`run` are steps that its own stage runs too, and whose failures count there."""
        self._anchor, self._verdicts, self._set_aside = anchor, verdicts, SetAside()
        self._edges = [_Edge(job, *each, number) for each in job.layout.readers.get(anchor, ())]
        plan = Plan({edge.node.id: edge.node for edge in self._edges}, job.layout.zone)
        self._steps = build_steps(plan, self._set_aside, given=[anchor])
        for node in self._steps.keys() & run:
            step = self._steps[node]
            step.context = replace(step.context, set_aside=SetAside())

    def send(self, rows: pl.DataFrame, places: pl.DataFrame) -> Iterator[Parcel]:
        """`places` has the hidden columns that go with each row, whatever the steps make of it."""
        turns = integers(places[TURN])
        events = 2 * np.arange(rows.height) + (turns & 1)
        rows = framed(
            [*(rows[name] for name in self._anchor.schema.names), pl.Series(EVENT, events)]
        )
        batches = self._through(Batch(rows, Progress(0)))
        self._verdicts.take(self._set_aside, events, turns)
        for edge in self._edges:
            if (given := batches[edge.node].rows) is not None:
                kept = given[EVENT]
                is_same = given is rows or kept.equals(rows[EVENT])
                beside = places if is_same else taken(places, integers(kept) >> 1)
                yield from edge.add(beside.hstack([given[name] for name in edge.node.schema.names]))

    def flush(self) -> Iterator[Parcel]:
        for edge in self._edges:
            yield from edge.flush()

    def close(self, marker: Marker) -> Iterator[Parcel]:
        probed = self._through(Batch(None, Progress(0)))
        for edge in self._edges:
            shift = min(-probed[edge.node].progress.watermark, END_OF_TIME)
            yield from edge.close(replace(marker, shift=shift))

    def _through(self, batch: Batch) -> dict[Node, Batch]:
        batches = {self._anchor: batch}
        for node, step in self._steps.items():
            batches[node] = step.process(batches[step.sources[0]])
        return batches


class _Edge:
    """Gathers rows until each group's share is worth a parcel."""

    def __init__(self, job: Job, stage: Stage, place: int, sender: int) -> None:
        self.node, self._spread = stage.ports[place].node, stage.ports[place].spread
        self._to, self._place, self._sender = stage.number, place, sender
        self._groups, self._is_output = job.groups_of(stage), stage.output is not None
        self._enough = min(_PARCEL_BYTES * self._groups, _MOST_GATHERED)
        self._gathered: list[pl.DataFrame] = []
        self._size, self._numbers = 0.0, count()

    def add(self, rows: pl.DataFrame) -> Iterator[Parcel]:
        self._gathered.append(rows)
        self._size += rows.estimated_size()
        if self._size >= self._enough:
            yield from self.flush()

    def close(self, marker: Marker) -> Iterator[Parcel]:
        yield from self.flush()
        body = replace(marker, port=self._place).dumps()
        for group in range(self._groups):
            yield Parcel(self._to, group, MARKERS, self._sender, self._place, body)

    def flush(self) -> Iterator[Parcel]:
        if self._gathered:
            rows, self._gathered, self._size = end_to_end(self._gathered), [], 0
            if not (number := next(self._numbers)) and self._is_output:
                yield to_driver(Filled(self._to))
            for group, body in self._shares(rows):
                yield Parcel(self._to, group, self._place, self._sender, number, body)

    def _shares(self, rows: pl.DataFrame) -> Iterator[tuple[int, bytes]]:
        if isinstance(self._spread, Everywhere):
            body = packed(rows)
            yield from ((group, body) for group in range(self._groups))
        elif isinstance(self._spread, ByKey) and self._groups > 1:
            hashes = stable_hashes([rows[name] for name in self._spread.columns])
            groups: Ints = (hashes % np.uint64(self._groups)).view(np.int64)
            order = stable_order(groups)
            for start, length in np.stack(runs(groups[order]), 1).tolist():
                yield int(groups[order[start]]), packed(taken(rows, order[start : start + length]))
        else:
            yield self._sender % self._groups, packed(rows)
