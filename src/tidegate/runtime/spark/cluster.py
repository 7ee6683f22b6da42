"""Spark as the cluster of a job. A pile is a frame of parcels, kept on the workers' disks."""

import re
import secrets
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import reduce

import pyarrow as pa
from py4j.protocol import Py4JError
from pyspark import StorageLevel
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession

from tidegate.dialects.dialect import SPARK
from tidegate.dialects.spark import FAILED, View, refusal
from tidegate.engines.spark.session import session, slots, spark_failure
from tidegate.engines.spark.shipping import shipped
from tidegate.plan.nodes import Node, SortKey
from tidegate.plan.nodes.training import Train
from tidegate.runtime.spark.borders import Packing
from tidegate.runtime.spark.views import Views
from tidegate.runtime.spark.workers import (
    PARCEL_SCHEMA,
    PARCELS,
    Shipment,
    as_batches,
    on_parcels,
    parcels_in,
)
from tidegate.runtime.stages.cluster import StepFailedError
from tidegate.runtime.stages.job import Job
from tidegate.runtime.stages.native_rows import marks
from tidegate.runtime.stages.notes import Read
from tidegate.runtime.stages.parcels import MARKERS, Marker, Parcel
from tidegate.runtime.stages.splits import Split

_PARTITIONS = "spark.sql.shuffle.partitions"
_ORDER = Parcel._fields[:-1]
_FAILED_STEP = re.compile(rf"{FAILED}([0-9a-f]{{24}})")
_CAUSE = re.compile(r"^(?:[\w.]+(?:Error|Exception)): .*", re.MULTILINE)


class SparkCluster:
    def __init__(self, spark: SparkSession) -> None:
        self.spark, self.slots = spark, slots(spark)
        self.shipment: Shipment | None = None
        self._kept: list[DataFrame] = []

    @classmethod
    def at(cls, master: str | None, zone: str) -> "SparkCluster":
        return cls(session(master, zone))

    @property
    def groups(self) -> int:
        """How many key groups a new live run gets: as many as are configured, or one for a core."""
        return int(self.spark.sparkContext.getConf().get(_PARTITIONS) or self.slots)

    def is_native(self, node: Node, zone: str) -> bool:
        return isinstance(node, Train) or refusal(node, zone) is None

    def begin(self, job: Job, splits: Sequence[Split]) -> None:
        self.close()
        self.spark.conf.set(_PARTITIONS, str(job.groups))
        data = self.spark.sparkContext.broadcast(shipped(job.for_workers()))
        self.shipment = Shipment(secrets.token_hex(16), data)
        self._job, self._views = job, Views(self.spark, job, self.shipment, splits)

    def scatter(self, parcels: Iterable[Parcel]) -> DataFrame:
        table = pa.Table.from_batches(as_batches(parcels), PARCEL_SCHEMA)
        return self.spark.createDataFrame(table, PARCELS)

    def work(self, piles: Sequence[DataFrame], to: Collection[int], tasks: int) -> DataFrame:
        assert self.shipment is not None
        parcels = _among(piles, to)
        shared = parcels.repartitionById(tasks, parcels["to"] + parcels["group"])
        task = self.shipment.task(on_parcels)
        return self.kept(shared.sortWithinPartitions(*_ORDER).mapInArrow(task, PARCELS))

    def fetch(
        self, piles: Sequence[DataFrame], to: int, group: int | None = None
    ) -> Iterator[Parcel]:
        parcels = _among(piles, [to])
        with self.failures():
            table = (parcels if group is None else parcels.where(f"`group` = {group}")).toArrow()
        return parcels_in(table.sort_by([(name, "ascending") for name in _ORDER]).to_batches())

    def compute(self, nodes: Collection[Node]) -> None:
        with self.failures():
            for node in nodes:
                self.kept(self.spark.table(self._views.of(node).name)).count()

    def native(self, nodes: Mapping[Node, Marker], piles: Sequence[DataFrame]) -> DataFrame:
        assert self.shipment is not None
        made = [self.scatter(p for n, marker in nodes.items() for p in marks(self._job, n, marker))]
        for node, marker in nodes.items():
            view = self.view(node, piles)
            # A writer takes its rows from one sender, in order. Key groups sort theirs.
            rows = self._in_order(view, node) if marker.ascends else self._columns(view.name, node)
            made.append(rows.mapInArrow(self.shipment.task(Packing(node.id, marker)), PARCELS))
        return self.kept(united(made))

    def view(self, node: Node, piles: Sequence[DataFrame]) -> View:
        def handed(node: Node) -> DataFrame | None:
            if not piles or (stage := self._job.layout.handed.get(node)) is None:
                return None
            return _among(piles, [stage.number]).where(f"port != {MARKERS}")

        with self.failures():
            return self._views.of(node, handed)

    @property
    def reads(self) -> Sequence[Read]:
        return list(self._views.reads.value.values())

    def kept(self, frame: DataFrame) -> DataFrame:
        self._kept.append(frame.persist(StorageLevel.DISK_ONLY))
        return frame

    def close(self) -> None:
        while self._kept:
            self._kept.pop().unpersist()

    @contextmanager
    def failures(self) -> Iterator[None]:
        """Raise what a task raised, or else say what Spark did."""
        try:
            yield
        except (PySparkException, Py4JError) as failure:
            text = str(failure)
            if self.shipment and (error := self.shipment.error_in(text)):
                raise error from error.__cause__
            if step := _FAILED_STEP.search(text):
                raise StepFailedError(step[1]) from None
            cause = next(reversed(_CAUSE.findall(text)), text.strip().partition("\n")[0])
            is_missing = "No module named 'tidegate'" in text
            hint = "install Tidegate in the workers' Python, which PYSPARK_PYTHON names"
            raise spark_failure(f"Spark failed: {cause}", hint if is_missing else None) from None

    def _in_order(self, view: View, node: Node) -> DataFrame:
        order = f" SORT BY {', '.join(map(_sort_key, view.order))}" if view.order else ""
        return self._columns(f"(SELECT /*+ REPARTITION(1) */ * FROM {view.name}){order}", node)

    def _columns(self, source: str, node: Node) -> DataFrame:
        names = ", ".join(map(SPARK.identifier, node.schema.names))
        return self.spark.sql(f"SELECT {names or 0} FROM {source}")


def united(piles: Sequence[DataFrame]) -> DataFrame:
    return reduce(lambda first, second: first.union(second), piles)


def _among(piles: Sequence[DataFrame], to: Collection[int]) -> DataFrame:
    return united(piles).where(f"`to` IN ({', '.join(map(str, to))})")


def _sort_key(key: SortKey) -> str:
    way, nulls = "DESC" if key.descending else "ASC", "FIRST" if key.nulls_first else "LAST"
    return f"{SPARK.identifier(key.column)} {way} NULLS {nulls}"
