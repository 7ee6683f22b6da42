"""A live job as one query of Structured Streaming: readers, then a stateful operator a level."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.streaming.query import StreamingQuery
from pyspark.sql.streaming.state import GroupState

from tidegate.frozen import frozen
from tidegate.runtime.spark.workers import PARCELS, Shipment
from tidegate.runtime.stages.job import Job
from tidegate.runtime.stages.levels import Slot
from tidegate.runtime.stages.parcels import Parcel
from tidegate.storage.snapshots import snapshot_bytes, snapshot_in

_SETTINGS = {
    # Spark refuses a chain of these operators, for its watermark's sake. They do not use that.
    "spark.sql.streaming.unsupportedOperationCheck": "false",
    "spark.sql.streaming.noDataMicroBatches.enabled": "false",
    "spark.sql.streaming.pollingDelay": "100ms",
    # Each batch saves the whole of a slot's state, so few versions need be kept.
    "spark.sql.streaming.minBatchesToRetain": "5",
    "spark.sql.streaming.maxBatchesToRetainInMemory": "1",
    "spark.sql.streaming.stateStore.minDeltasForSnapshot": "2",
    # The default starts a process for each file that it renames on a mounted disk.
    "spark.sql.streaming.checkpointFileManagerClass": (
        "org.apache.spark.sql.execution.streaming.checkpointing."
        "FileSystemBasedCheckpointFileManager"
    ),
}


def spread_keys(spark: SparkSession, slots: int) -> list[int]:
    """Return one number for each of Spark's partitions that it hashes to that partition."""
    found = spark.sql(
        f"SELECT min(id) FROM range(0, {100 * slots}, 1, 1) GROUP BY pmod(hash(id), {slots})"
    )
    return sorted(row[0] for row in found.collect())


def started_query(
    parcels: DataFrame,
    job: Job,
    shipment: Shipment,
    keys: Sequence[int],
    checkpoint: Path,
    take: Callable[[DataFrame, int], None],
) -> StreamingQuery:
    """`parcels` are the readers'. `take` is given each batch's last ones, and its number."""
    for name, value in _SETTINGS.items():
        parcels.sparkSession.conf.set(name, value)
    key = (
        f"array({', '.join(f'{key}L' for key in keys)})[pmod(`to` + `group`, {len(keys)})] AS slot"
    )
    for level in sorted({stage.level for stage in job.layout.stages}):
        slots = parcels.selectExpr("*", key).groupBy("slot")
        parcels = slots.applyInPandasWithState(
            _Level(shipment, level).run, PARCELS, "snapshot BINARY", "append", "NoTimeout"
        )
    writer = parcels.writeStream.option("checkpointLocation", checkpoint.absolute().as_uri())
    return writer.foreachBatch(take).start()


@frozen
class _Level:
    shipment: Shipment
    level: int

    def run(
        self, key: Any, frames: Iterator[pd.DataFrame], state: GroupState
    ) -> Iterator[pd.DataFrame]:
        columns = list(Parcel._fields)
        given = (Parcel(*row) for rows in frames for row in rows[columns].to_numpy(object).tolist())
        with self.shipment.job() as job:
            slot = Slot(job, self.level, snapshot_in(state.get[0]) if state.exists else {})
            made = list(slot.run(given))
        if slot.has_changed:
            state.update((snapshot_bytes(slot.snapshot),))
        if made:
            yield pd.DataFrame(made, columns=columns)
