"""A Kafka topic as a stream: through Spark's own source, or where its jar is absent, this one.

Exported applications get a copy of these definitions, so they use nothing else of Tidegate's.
"""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from time import monotonic
from typing import Any

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.datasource import DataSource, DataSourceStreamReader, InputPartition

KAFKA_COLUMNS = (
    "key BINARY, value BINARY, topic STRING, partition INT, offset BIGINT, timestamp TIMESTAMP"
)
KAFKA_PATIENCE = 60
"""The seconds for which a broker may give nothing before a task fails."""
KAFKA_BATCH = 10_000
KafkaConfig = Mapping[str, Any]
"""A client's properties, by librdkafka's names."""


def kafka_stream(spark: SparkSession, config: KafkaConfig, options: Mapping[str, str]) -> DataFrame:
    """`options` are those of Spark's own source, such as `subscribe` and `startingOffsets`."""
    if (translated := options_of_the_jar(spark, config)) is not None:
        return spark.readStream.format("kafka").options(**translated, **options).load()
    spark.dataSource.register(KafkaSource)
    reader = spark.readStream.format(KafkaSource.name())
    return reader.options(librdkafka=json.dumps(config), **options).load()


def options_of_the_jar(spark: SparkSession, config: KafkaConfig) -> dict[str, str] | None:
    """Return None if the jar is absent, or its client has no way to say one of the properties."""
    java: Any = spark._jvm
    provider = "org.apache.spark.sql.kafka010.KafkaSourceProvider"
    if not java.org.apache.spark.util.Utils.classIsLoadable(provider):
        return None
    rest = dict(config)
    alike = ("bootstrap.servers", "security.protocol", "sasl.mechanism")
    found = {name: rest.pop(name) for name in alike if name in rest}
    if "ssl.ca.location" in rest:
        found |= {
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": rest.pop("ssl.ca.location"),
        }
    if "sasl.username" in rest:
        module = "plain.Plain" if found.get("sasl.mechanism") == "PLAIN" else "scram.Scram"
        user, password = (
            json.dumps(rest.pop(f"sasl.{name}"), ensure_ascii=False)
            for name in ("username", "password")
        )
        login = f"org.apache.kafka.common.security.{module}LoginModule required"
        found["sasl.jaas.config"] = f"{login} username={user} password={password};"
    return None if rest else {f"kafka.{name}": value for name, value in found.items()}


def kafka_consumer(config: KafkaConfig) -> Any:
    """Spark's checkpoint has the offsets, so nothing is committed to the group."""
    from confluent_kafka import Consumer

    promises = {"enable.auto.commit": False, "enable.partition.eof": True}
    return Consumer({"group.id": "tidegate", "auto.offset.reset": "error", **config, **promises})


def offset_ranges(consumer: Any, topic: str, patience: float) -> dict[int, tuple[int, int]]:
    """Return the first offset of each partition, and the one after its last."""
    from confluent_kafka import KafkaException, TopicPartition

    found = consumer.list_topics(topic, patience).topics[topic]
    if found.error:
        raise KafkaException(found.error)
    return {
        number: consumer.get_watermark_offsets(TopicPartition(topic, number), patience)
        for number in sorted(found.partitions)
    }


def fetch(config: KafkaConfig, topic: str, partition: int, start: int, stop: int) -> Iterator[Any]:
    """Yield Arrow batches of the messages from `start` until before `stop`, in order."""
    from confluent_kafka import KafkaError, KafkaException, TopicPartition

    with closing(kafka_consumer({"fetch.wait.max.ms": 10, **config})) as consumer:
        consumer.assign([TopicPartition(topic, partition, start)])
        deadline = monotonic() + KAFKA_PATIENCE
        while start < stop:
            messages, before = [], start
            for each in consumer.consume(min(stop - start, KAFKA_BATCH), 0.2):
                if (error := each.error()) and error.code() != KafkaError._PARTITION_EOF:
                    raise KafkaException(error)
                # Offsets have gaps where a topic is compacted, or a transaction ends.
                start = each.offset() + (not error)
                if not error and start <= stop:
                    messages.append(each)
            if messages:
                yield kafka_batch(messages, topic, partition)
            if start > before:
                deadline = monotonic() + KAFKA_PATIENCE
            elif monotonic() > deadline:
                raise TimeoutError(f"{topic}, partition {partition}: offset {start} did not come")


def kafka_batch(messages: Sequence[Any], topic: str, partition: int) -> Any:
    import pyarrow as pa

    def each(read: Callable[[Any], Any], type_: Any) -> Any:
        return pa.array(map(read, messages), type_, size=len(messages))

    kind = type(messages[0])
    columns = {
        "key": each(kind.key, pa.binary()),
        "value": each(kind.value, pa.binary()),
        "topic": pa.repeat(topic, len(messages)),
        "partition": pa.repeat(pa.scalar(partition, pa.int32()), len(messages)),
        "offset": each(kind.offset, pa.int64()),
        "timestamp": each(lambda one: one.timestamp()[1] * 1000, pa.timestamp("us", "UTC")),
    }
    return pa.record_batch(columns)


@dataclass
class KafkaSlice(InputPartition):
    partition: int
    start: int
    stop: int


class KafkaSource(DataSource):
    @classmethod
    def name(cls) -> str:
        return "tidegate-kafka"

    def schema(self) -> str:
        return KAFKA_COLUMNS

    def streamReader(self, schema: Any) -> DataSourceStreamReader:  # noqa: N802
        return KafkaOffsets(self.options)


class KafkaOffsets(DataSourceStreamReader):
    """One task for each partition that has new messages."""

    def __init__(self, options: Mapping[str, str]) -> None:
        self.topic = options["subscribe"]
        self.config = json.loads(options.get("librdkafka", "{}"))
        if servers := options.get("kafka.bootstrap.servers"):
            self.config["bootstrap.servers"] = servers
        if options.get("failOnDataLoss", "true").lower() == "false":
            self.config["auto.offset.reset"] = "earliest"
        self.from_the_end = options.get("startingOffsets", "latest") == "latest"
        self.most = int(options.get("maxOffsetsPerTrigger", 0))
        self.consumer: Any = None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "consumer": None}

    def ranges(self) -> dict[str, tuple[int, int]]:
        self.consumer = self.consumer or kafka_consumer(self.config)
        found = offset_ranges(self.consumer, self.topic, KAFKA_PATIENCE)
        return {str(number): ends for number, ends in found.items()}

    def initialOffset(self) -> dict[str, int]:  # noqa: N802
        return {number: ends[self.from_the_end] for number, ends in self.ranges().items()}

    def latestOffset(self, start: dict[str, int], limit: Any) -> dict[str, int]:  # noqa: N802
        ends = {number: end for number, (_, end) in self.ranges().items()}
        waiting = {number: end - start.get(number, 0) for number, end in ends.items()}
        if min(waiting.values()) < 0 and "auto.offset.reset" not in self.config:
            raise RuntimeError(f"{self.topic} ends before the checkpoint's offsets: it lost data")
        total = sum(count for count in waiting.values() if count > 0)
        if not 0 < self.most < total:
            return ends
        shares = {number: -(-count * self.most // total) for number, count in waiting.items()}
        return {n: min(start.get(n, 0) + shares[n], end) for n, end in ends.items()}

    def partitions(self, start: dict[str, int], end: dict[str, int]) -> list[KafkaSlice]:
        slices = (KafkaSlice(int(n), start.get(n, 0), stop) for n, stop in end.items())
        return [each for each in slices if each.start < each.stop] or [KafkaSlice(0, 0, 0)]

    def read(self, partition: Any) -> Iterator[Any]:
        return fetch(self.config, self.topic, partition.partition, partition.start, partition.stop)

    def stop(self) -> None:
        if self.consumer:
            self.consumer.close()
