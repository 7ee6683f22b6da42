"""Kafka topics of JSON messages."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.streaming.readwriter import DataStreamWriter

from tidegate.engines.spark.kafka_source import KAFKA_PATIENCE, kafka_stream, options_of_the_jar
from tidegate.export.spark.support.places import filled
from tidegate.export.spark.support.readers import Reader, Records, json_records
from tidegate.export.spark.support.values import Field
from tidegate.export.spark.support.writers import Writer, json_text

MOST_MESSAGES = 1_000_000
"""In one batch."""


@dataclass(frozen=True, kw_only=True)
class KafkaInput(Reader):
    client: Mapping[str, str]
    start: str = "earliest"
    skip_expired: bool = False

    def records(self, spark: SparkSession, fields: Sequence[Field]) -> Records:
        options = {
            "subscribe": filled(self.url),
            "startingOffsets": self.start,
            "failOnDataLoss": str(not self.skip_expired).lower(),
            "maxOffsetsPerTrigger": str(MOST_MESSAGES),
        }
        client = {key: filled(value) for key, value in self.client.items()}
        messages = kafka_stream(spark, client, options).selectExpr(
            "CAST(value AS STRING) AS _tg_raw",
            "concat(topic, ', partition ', partition, ', offset ', offset) AS _tg_place",
            "struct(partition, offset) AS _tg_position",
        )
        return json_records(messages)


@dataclass(frozen=True, kw_only=True)
class KafkaOutput(Writer):
    """Each row is sent at least once."""

    client: Mapping[str, str]

    def write(self, rows: DataFrame) -> None:
        client = {key: filled(value) for key, value in self.client.items()}
        messages, topic = rows.select(json_text(rows, self.nested).alias("value")), filled(self.url)
        if (options := options_of_the_jar(rows.sparkSession, client)) is None:
            messages.foreachPartition(partial(produce, client, topic))
        else:
            messages.write.format("kafka").options(topic=topic, **options).save()

    def stream(self, rows: DataFrame) -> DataStreamWriter:
        return rows.writeStream.foreachBatch(lambda batch, _: self.write(batch))


def produce(client: Mapping[str, str], topic: str, messages: Iterable[Any]) -> None:
    from confluent_kafka import KafkaException, Producer

    def confirm(error: Any, _: Any) -> None:
        if error:
            raise KafkaException(error)

    patience = {"enable.idempotence": True, "message.timeout.ms": KAFKA_PATIENCE * 1000}
    producer = Producer({**patience, **client})
    for count, (text,) in enumerate(messages, 1):
        producer.produce(topic, text, on_delivery=confirm)
        if not count % 10_000:
            producer.flush()
    producer.flush()
