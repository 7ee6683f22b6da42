"""Kafka's partitions as splits. Each is read by a worker."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import groupby

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from tidegate.connectors.kafka.properties import properties_of
from tidegate.connectors.kafka.settings import KafkaInput
from tidegate.connectors.live import extra
from tidegate.connectors.messages import Messages
from tidegate.diagnostics import run_error
from tidegate.engines.spark import kafka_source
from tidegate.frozen import frozen
from tidegate.runtime.stages.job import Job
from tidegate.runtime.stages.message_splits import Arrived, MessageSplit, number_of
from tidegate.runtime.stages.parcels import Parcel
from tidegate.runtime.stages.reading import read
from tidegate.runtime.stages.splits import Feed

MOST_MESSAGES = 500_000
"""In one batch, for each core."""
_PATIENCE = 10.0
"""The driver can neither stop nor say that a broker is away while it waits for one."""


@frozen
class Topic:
    settings: KafkaInput
    config: kafka_source.KafkaConfig

    @classmethod
    def of(cls, feed: Feed) -> "Topic | None":
        source = feed.binding and feed.binding.source
        if not (source and isinstance(source.settings, KafkaInput)):
            return None
        settings = source.settings
        options = {name: value.get_secret_value() for name, value in settings.options.items()}
        return cls(settings, {**properties_of(settings, source.base), **options})

    @property
    def name(self) -> str:
        return self.settings.address.path

    def ends(self) -> dict[int, int]:
        with extra("kafka"):
            from confluent_kafka import KafkaException
        try:
            with closing(kafka_source.kafka_consumer({"log_level": 0, **self.config})) as consumer:
                ranges = kafka_source.offset_ranges(consumer, self.name, _PATIENCE)
        except KafkaException as failure:
            error, place = failure.args[0], self.settings.address.place
            message = f"the topic `{self.name}` at {place}: {error.str()} ({error.name()})"
            raise run_error("unreachable", message) from None
        return {number: end for number, (_, end) in ranges.items()}

    def stream(self, spark: SparkSession, slots: int) -> DataFrame:
        """A batch that is run again has the same `arrived`."""
        options = {
            "subscribe": self.name,
            "startingOffsets": self.settings.start,
            "failOnDataLoss": str(not self.settings.skip_expired).lower(),
            "maxOffsetsPerTrigger": str(MOST_MESSAGES * slots),
        }
        messages = kafka_source.kafka_stream(spark, self.config, options)
        arrived = "unix_micros(current_timestamp()) AS arrived"
        return messages.selectExpr("key", "value", "partition", "offset", arrived)

    def messages(self, batch: pa.RecordBatch) -> Messages:
        if self.settings.key:
            routes = [(key or b"").decode(errors="replace") for key in batch["key"].to_pylist()]
        else:
            routes = [self.name] * batch.num_rows
        payloads, partition = batch["value"].fill_null(b"").to_pylist(), batch["partition"][0]
        return Messages(payloads, routes, batch["offset"].to_pylist(), str(partition.as_py()))


@frozen
class KafkaSplit(MessageSplit):
    def messages(self, job: Job) -> Iterable[Arrived]:
        topic = Topic.of(job.feeds[self.feed])
        assert topic is not None
        place = topic.name, int(self.partition), self.start, self.stop
        return ((topic.messages(b), self.arrived) for b in kafka_source.fetch(topic.config, *place))


@frozen
class KafkaReading:
    """Spark gives each task the new messages of one partition, in order."""

    feed: int

    def __call__(self, job: Job, batches: Iterator[pa.RecordBatch]) -> Iterator[Parcel]:
        topic = Topic.of(job.feeds[self.feed])
        assert topic is not None
        for partition, own in groupby(filter(len, batches), lambda b: b["partition"][0].as_py()):
            held = list(own)
            start, last = held[0]["offset"][0].as_py(), held[-1]["offset"][-1].as_py()
            arrived, number = held[0]["arrived"][0].as_py(), number_of(self.feed, partition)
            split = KafkaSplit(number, self.feed, str(partition), start, last + 1, arrived)
            messages = ((topic.messages(batch), arrived) for batch in held)
            yield from read(job, split, split.reading_of(job, messages))
