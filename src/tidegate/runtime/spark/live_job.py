"""A live program as Spark runs it, and what the driver does with each of its batches."""

import logging
import threading
from collections.abc import Callable, Mapping, Sequence
from hashlib import file_digest

import polars as pl
from pyspark.sql import DataFrame
from pyspark.sql.streaming.query import StreamingQuery

from tidegate.columnar.frames import stacked
from tidegate.diagnostics import TidegateError
from tidegate.engines.stages.layout import Stage
from tidegate.frozen import frozen
from tidegate.runtime.deploy.names import digest, reading_of
from tidegate.runtime.live.state import State
from tidegate.runtime.outputs import COUNTED_ALARMS
from tidegate.runtime.spark.cluster import SparkCluster, united
from tidegate.runtime.spark.inbox import Inbox, InboxReading
from tidegate.runtime.spark.kafka import KafkaReading, KafkaSplit, Topic
from tidegate.runtime.spark.live_state import Beginning
from tidegate.runtime.spark.streaming import spread_keys, started_query
from tidegate.runtime.spark.workers import PARCELS
from tidegate.runtime.stages.batch import Batch
from tidegate.runtime.stages.file_splits import Cuts, file_splits
from tidegate.runtime.stages.ledger import Ledger
from tidegate.runtime.stages.live_writing import LiveWriting
from tidegate.runtime.stages.planning import Planning
from tidegate.storage import disk

log = logging.getLogger("tidegate")

_RETRY_SECONDS = 2.0
_LONGEST_RETRY_SECONDS = 60.0
_BATCH_BITS = 32
"""An outbox's position is a batch's number, and in these bits what happened after that batch."""


@frozen
class Computed:
    """What a batch has for the driver. Spark commits it only when that has been taken."""

    position: int
    ledger: Ledger
    results: Mapping[str, pl.DataFrame]
    live: bool


class LiveJob:
    def __init__(self, planning: Planning, state: State, near: Sequence[str]) -> None:
        """`near` are the results that the driver takes."""
        self._planning, self._state, self._near = planning, state, near
        self._folder = state.folder.spark
        disk.make_folder(self._folder)
        self.topics = {n: t for n, feed in enumerate(planning.feeds) if (t := Topic.of(feed))}
        bindings = [reading_of(feed.binding) for feed in planning.feeds if feed.binding]
        steps, topics = [n.id for n in planning.plan.nodes], [t.name for t in self.topics.values()]
        self._identity = digest(
            planning.plan.zone, steps, list(planning.plan.outputs), bindings, topics
        )
        self._begun = Beginning.saved_in(self._folder / "beginning.json", self._identity)
        self.inbox = Inbox(state, self._folder / "tickets")
        self.stopping = threading.Event()
        self._failure: TidegateError | None = None

    def ask_brokers(self) -> dict[str, dict[str, int]]:
        """Return the offset at which each partition of each topic ends."""
        return {
            self._planning.feeds[place].name: {str(n): end for n, end in topic.ends().items()}
            for place, topic in self.topics.items()
        }

    def prepare(self, cluster: SparkCluster) -> None:
        self._cluster, present, tables = cluster, self.ask_brokers(), self._tables()
        if self._begun is None:
            keys = spread_keys(cluster.spark, cluster.groups)
            self._begun = Beginning(self._identity, keys, present, tables)
            self._begun.save(self._folder / "beginning.json")
        if self._begun.tables != tables:
            log.warning("a file has changed since this folder's first run, and is not read again")
        self.job, _ = self._planning.job(len(self._begun.keys), lambda _: False)
        cluster.begin(self.job, ())

    def start(self, hand_over: Callable[[Computed], None]) -> StreamingQuery:
        cluster, job = self._cluster, self.job
        assert cluster.shipment is not None
        assert self._begun is not None
        task, uncut = cluster.shipment.task, {feed.name: Cuts.NOWHERE for feed in job.feeds}
        reading = InboxReading(self._state.folder.path.absolute(), file_splits(job, uncut, 1))
        readers = [self.inbox.stream(cluster.spark).mapInArrow(task(reading), PARCELS)]
        for place, topic in self.topics.items():
            messages = topic.stream(cluster.spark, cluster.slots)
            readers.append(messages.mapInArrow(task(KafkaReading(place)), PARCELS))

        def take(parcels: DataFrame, number: int) -> None:
            try:
                hand_over(self._computed(parcels, (number + 1) << _BATCH_BITS))
            except TidegateError as error:
                self._failure = error
                raise
            finally:
                cluster.close()

        checkpoint, self._failure = self._folder / "checkpoint", None
        return started_query(
            united(readers), job, cluster.shipment, self._begun.keys, checkpoint, take
        )

    def raise_failure(self, ended: StreamingQuery) -> None:
        """Of what a batch raised, Spark gives back only the text, with no span and no hint."""
        if self._failure:
            raise self._failure
        with self._cluster.failures():
            ended.awaitTermination()

    def _computed(self, parcels: DataFrame, position: int) -> Computed:
        batch = Batch(self._cluster, self.job, (), [self._cluster.kept(parcels)])
        batch.listen()
        batch.settle(self._planning.listeners)
        ledger = batch.ledger
        stages = {n: s for n, s in self.job.layout.outputs.items() if s.number in ledger.filled}
        if COUNTED_ALARMS in stages:
            batch.write([stages[COUNTED_ALARMS]])
        self._write(batch, {n: s for n, s in stages.items() if n in self.job.writers}, position)
        fetched = {
            name: stacked(batch.results(stages[name])) for name in self._near if name in stages
        }
        if ledger.redeemed:
            self.inbox.done(ledger.redeemed.start, ledger.redeemed.stop)
        results = {name: rows for name, rows in fetched.items() if rows is not None}
        return Computed(position, ledger, results, not self._holds_the_past(ledger))

    def _write(self, batch: Batch[DataFrame], waiting: Mapping[str, Stage], position: int) -> None:
        """A sink that is away holds the batch, and so all input, until it has taken its rows."""
        writing = LiveWriting((self._folder / "outputs").absolute(), position)
        pause = _RETRY_SECONDS
        while waiting:
            batch.write(list(waiting.values()), map(writing.order, waiting.values()))
            troubles = {n: each.trouble for n, each in batch.ledger.written.items() if each.trouble}
            waiting = {name: stage for name, stage in waiting.items() if name in troubles}
            for name in waiting:
                log.warning("%s: %s", name, troubles[name])
            if waiting and self.stopping.wait(pause):
                raise InterruptedError("the next run delivers this batch")
            pause = min(2 * pause, _LONGEST_RETRY_SECONDS)

    def _holds_the_past(self, ledger: Ledger) -> bool:
        """What was written before the first start commands no device."""
        assert self._begun is not None
        splits = (each.split for each in ledger.reads.values())
        return bool(ledger.redeemed and ledger.redeemed.is_past) or any(
            split.start
            < self._begun.present[self.job.feeds[split.feed].name].get(split.partition, 0)
            for split in splits
            if isinstance(split, KafkaSplit)
        )

    def _tables(self) -> str:
        found = []
        for feed in self._planning.feeds:
            for path in feed.binding.source.reader.paths if feed.binding and not feed.live else ():
                with path.open("rb") as file:
                    found.append(file_digest(file, "sha256").hexdigest())
        return digest(found)
