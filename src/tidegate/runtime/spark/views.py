"""The native steps of a job, as Spark's views."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import count

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import to_arrow_schema
from pyspark.sql.types import StructType

from tidegate.dialects.dialect import SPARK
from tidegate.dialects.spark import HIDDEN, POSITION, View, query
from tidegate.engines.stages.partitioning import tie_order
from tidegate.plan.nodes import Node, Scan, SortKey
from tidegate.plan.nodes.training import Train
from tidegate.plan.types import BIGINT, DataType
from tidegate.plan.types import StructType as StructOf
from tidegate.runtime.spark.borders import BySplit, Columns, Reads, Scanning, Unpacking
from tidegate.runtime.spark.workers import Shipment
from tidegate.runtime.stages.job import Job
from tidegate.runtime.stages.parcels import AT, MARK, TURN
from tidegate.runtime.stages.splits import Split

_numbers = count()

Hidden = list[tuple[SortKey, DataType]]
Handed = Callable[[Node], DataFrame | None]
"""Gives the parcels of a step's rows, if it is hosted."""


class Views:
    def __init__(
        self, spark: SparkSession, job: Job, shipment: Shipment, splits: Sequence[Split]
    ) -> None:
        self._spark, self._job, self._shipment, self._splits = spark, job, shipment, splits
        self.reads = spark.sparkContext.accumulator(Reads(), BySplit())
        self._made: dict[Node, View] = {}

    def of(self, node: Node, handed: Handed = lambda _: None) -> View:
        pending = [node]
        while pending:
            if (top := pending[-1]) in self._made:
                pending.pop()
            elif (parcels := handed(top)) is not None:
                self._made[top] = self._unpacked(top, parcels)
            elif isinstance(top, Scan):
                self._made[top] = self._scanned(top)
            elif missing := [source for source in top.inputs if source not in self._made]:
                pending += missing
            elif isinstance(top, Train):
                self._made[top] = self._trained(top)
            else:
                made = query(top, [self._made[each] for each in top.inputs], self._job.layout.zone)
                self._made[top] = _named(self._spark.sql(made.sql), made.order)
        return self._made[node]

    def _trained(self, node: Train) -> View:
        from tidegate.engines.spark.training import trained
        from tidegate.engines.training.failures import reported_at

        rows = self._spark.table(self._made[node.input].name)
        with reported_at(node):
            return _named(trained(rows, SPARK.type(StructOf(node.schema)), **node.recipe), ())

    def _scanned(self, scan: Scan) -> View:
        feeds = self._job.feeds
        splits = [split for split in self._splits if feeds[split.feed].stream == scan.name]
        frame = self._spark.range(0, len(splits), 1, len(splits))
        return self._with_order(
            scan,
            self._input_order(scan),
            lambda columns: (frame, Scanning(self._shipment, splits, columns, self.reads)),
        )

    def _unpacked(self, node: Node, parcels: DataFrame) -> View:
        anchor = self._job.layout.handed[node].ports[0].anchor
        if anchor.inputs:
            types = [BIGINT, *(anchor.schema.types[key.column] for key in tie_order(anchor))]
            ties = zip(self._job.ties_of(anchor), types, strict=True)
            hidden = [(SortKey(AT), BIGINT), (SortKey(TURN), BIGINT), *ties]
        else:
            hidden = self._input_order(anchor)
        return self._with_order(node, hidden, lambda columns: (parcels, Unpacking(columns)))

    def _input_order(self, source: Node) -> Hidden:
        """Return what orders an input's rows, before their positions do."""
        name = source.name if isinstance(source, Scan) else None
        feeds = [feed for feed in self._job.feeds if feed.stream == name and feed.time_column]
        if any(feed.watermark_delay is None for feed in feeds):
            return [(SortKey(MARK), BIGINT)]
        return [(SortKey(AT), BIGINT)] if len(feeds) > 1 else []

    def _with_order(
        self,
        node: Node,
        hidden: Hidden,
        mapping: Callable[[Columns], tuple[DataFrame, Scanning | Unpacking]],
    ) -> View:
        order = [replace(key, column=f"{HIDDEN}place{n}") for n, (key, _) in enumerate(hidden)]
        typed = [
            *node.schema.types.items(),
            *((key.column, type_) for key, (_, type_) in zip(order, hidden, strict=True)),
            (POSITION, BIGINT),
        ]
        schema = StructType.fromDDL(
            ", ".join(f"{SPARK.identifier(name)} {SPARK.type(type_)}" for name, type_ in typed)
        )
        assert isinstance(schema, StructType)
        names = [*node.schema.names, *(key.column for key, _ in hidden), POSITION]
        frame, function = mapping(Columns(names, to_arrow_schema(schema, timezone="UTC")))
        return _named(frame.mapInArrow(function, schema), (*order, SortKey(POSITION)))


def _named(frame: DataFrame, order: tuple[SortKey, ...]) -> View:
    frame.createOrReplaceTempView(name := f"tidegate_{next(_numbers)}")
    return View(name, order)
