"""Rows on their way between Tidegate's tasks and Spark's own steps. It runs in the workers."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import polars as pl
import pyarrow as pa
from pyspark import Accumulator, AccumulatorParam, TaskContext

from tidegate.columnar.frames import with_arrays
from tidegate.dialects.spark import POSITION
from tidegate.frozen import frozen
from tidegate.plan.nodes import Node
from tidegate.plan.polars_types import polars_schema
from tidegate.runtime.spark.workers import Shipment, parcels_in
from tidegate.runtime.stages.job import Job
from tidegate.runtime.stages.native_rows import send_native
from tidegate.runtime.stages.notes import Read
from tidegate.runtime.stages.parcels import TURN, Marker, Parcel
from tidegate.runtime.stages.reading import SplitReader
from tidegate.runtime.stages.splits import Split

_PARCEL_BITS = 24
"""A position counts a parcel's rows in so many bits, and a sender's parcels in `_SENDER_BITS`."""
_SENDER_BITS = 16

Reads = dict[int, Read]


class BySplit(AccumulatorParam[Reads]):
    """A task that runs twice is still counted once."""

    def zero(self, value: Reads) -> Reads:
        return {}

    def addInPlace(self, value1: Reads, value2: Reads) -> Reads:  # noqa: N802
        value1.update(value2)
        return value1


@frozen
class Columns:
    """Some columns by their names in Polars, and what Spark takes them for."""

    names: Sequence[str]
    schema: pa.Schema

    def batches(self, rows: pl.DataFrame) -> list[pa.RecordBatch]:
        arrays = (rows[name].to_arrow(compat_level=pl.CompatLevel.oldest()) for name in self.names)
        table = pa.table(list(arrays), names=self.schema.names)
        found: list[pa.RecordBatch] = table.cast(self.schema).to_batches()
        return found


@frozen
class Scanning:
    """Takes the places of some splits, and gives their rows."""

    shipment: Shipment
    splits: Sequence[Split]
    columns: Columns
    reads: Accumulator[Reads]

    def __call__(self, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        with self.shipment.job() as job:
            for place in [place for batch in batches for place in batch[0].to_pylist()]:
                reader = SplitReader(job, split := self.splits[place])
                for rows, places in reader:
                    yield from self.columns.batches(rows.hstack(places.rename({TURN: POSITION})))
                self.reads.add({split.number: reader.note})


@frozen
class Unpacking:
    """Takes the parcels of a hosted step, and gives their rows."""

    columns: Columns

    def __call__(self, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for parcel in parcels_in(batches):
            first = ((parcel.sender << _SENDER_BITS) + parcel.number) << _PARCEL_BITS
            rows = parcel.rows
            yield from self.columns.batches(
                with_arrays(rows, {POSITION: first + np.arange(len(rows))})
            )


@frozen
class Packing:
    """Takes the rows of a native step, and gives parcels."""

    node_id: str
    marker: Marker

    def __call__(self, job: Job, batches: Iterator[pa.RecordBatch]) -> Iterator[Parcel]:
        node = next(node for node in job.layout.readers if node.id == self.node_id)
        task = TaskContext.get()
        assert task is not None
        return send_native(job, node, task.partitionId(), self.marker, _frames(node, batches))


def _frames(node: Node, batches: Iterable[pa.RecordBatch]) -> Iterator[pl.DataFrame]:
    schema = polars_schema(node.schema)
    for batch in batches:
        rows = pl.DataFrame(batch)
        columns = [
            rows.to_series(n).alias(name).cast(schema[name]) for n, name in enumerate(schema)
        ]
        yield pl.DataFrame(columns) if columns else pl.DataFrame(height=rows.height)
