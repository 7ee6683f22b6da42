"""Reads every partition of a Kafka topic, from the offsets that the journal holds."""

import json
import time
from bisect import bisect_left
from collections.abc import Sequence
from contextlib import closing
from itertools import groupby
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

from tidegate.connectors.failures import DeniedError
from tidegate.connectors.kafka.client import Clients
from tidegate.connectors.kafka.settings import KafkaInput
from tidegate.connectors.live import Resume, Site
from tidegate.connectors.messages import Messages
from tidegate.connectors.receiving import ReconnectingSource, saved_in
from tidegate.connectors.settings import seconds
from tidegate.diagnostics import run_error

_PARTITION: Any = Message.partition
_BATCH = 10_000
_TURN = 0.1
_PATIENCE = (0.25, 0.5, 1, 2, 4, 4)
"""Errors are heard only between requests, so the first ones are short."""


class KafkaSource(ReconnectingSource):
    def __init__(self, settings: KafkaInput, site: Site) -> None:
        super().__init__(site, settings.address.place)
        self._settings, self._topic = settings, settings.address.path
        self._clients = Clients(settings, site.base)
        self._clients.check()
        self._next: dict[int, int] = {}
        """The offset to read next, by partition."""
        self._present: dict[int, int] = {}
        """The first offset that was written after this input's first start."""
        self._behind: dict[int, bool] = {}
        """Whether each assigned partition has a backlog."""
        self._was_absent = False
        """Whether the topic was made after this input began, so that all of it is news."""

    def _restore(self, resume: Resume) -> None:
        for partition, cursor in resume.cursors.items():
            if (saved := saved_in(cursor)).get("topic") == self._topic:
                self._next[int(partition)] = saved["next"]
                self._present[int(partition)] = saved["present"]

    def _receive(self) -> None:
        config = {
            "group.id": self._settings.group,
            "enable.auto.commit": False,
            "enable.auto.offset.store": False,
            "auto.offset.reset": "earliest" if self._settings.skip_expired else "error",
            "enable.partition.eof": True,
            "fetch.wait.max.ms": 100,
            "fetch.queue.backoff.ms": 10,
            "queued.max.messages.kbytes": 16_384,
        }
        self._behind, next_look = {}, 0.0
        with closing(self._clients.make(Consumer, config)) as consumer:
            while not self._closing.is_set():
                if self._clients.trouble or time.monotonic() >= next_look:
                    self._discover(consumer)
                    next_look = time.monotonic() + seconds(self._settings.discover_every)
                if self._inlet.has_room(_TURN):
                    self._read(consumer, _TURN)

    def _discover(self, consumer: Consumer) -> None:
        """Asking for the partitions also tells whether the cluster is there."""
        for patience in _PATIENCE:
            try:
                found = consumer.list_topics(self._topic, patience).topics[self._topic]
                if found.error:
                    self._was_absent |= found.error.code() == KafkaError.UNKNOWN_TOPIC_OR_PART
                    raise self._topic_error(found.error)
                self._assign(consumer, sorted(found.partitions.keys() - self._behind.keys()))
                self._clients.trouble.clear()
            except KafkaException:
                self._read(consumer, 0)
                self._clients.raise_if_cut_off()
                if not self._closing.is_set():
                    continue
            return
        raise TimeoutError("the broker does not answer")

    def _topic_error(self, error: KafkaError) -> DeniedError | OSError:
        """A topic that is missing may yet be made by its first producer."""
        denial = self._clients.denial(error, self._topic)
        return denial or ConnectionError(f"the topic `{self._topic}`: {error.str()}")

    def _assign(self, consumer: Consumer, partitions: list[int]) -> None:
        if not partitions:
            return
        is_first = not (self._next or self._was_absent)
        at_end = is_first and self._settings.start == "latest"
        spans = {
            each: consumer.get_watermark_offsets(TopicPartition(self._topic, each), 10)
            for each in partitions
            if each not in self._next
        }
        for partition, (low, high) in spans.items():
            self._present[partition] = high if is_first else 0
            cursor = self._move(partition, high if at_end else low)
            self._inlet.put(Messages((), partition=str(partition), cursor=cursor))
        consumer.incremental_assign(
            [TopicPartition(self._topic, each, self._next[each]) for each in partitions]
        )
        for partition in partitions:
            self._note_backlog(partition, True)
        self._inlet.connected([str(partition) for partition in sorted(self._behind)])

    def _read(self, consumer: Consumer, wait: float) -> None:
        # `consume` alone would wait for a whole batch.
        if (first := consumer.poll(wait)) is None:
            return
        arrived: list[Any] = [first, *consumer.consume(_BATCH, 0)]
        if any(map(Message.error, arrived)):
            arrived = [each for each in arrived if self._is_of_a_partition(each)]
        arrived.sort(key=_PARTITION)
        for partition, group in groupby(arrived, _PARTITION):
            events = list(group)
            records = [message for message in events if message.error() is None]
            old = bisect_left(records, self._present.get(partition, 0), key=lambda m: m.offset())
            self._put(partition, records[:old], past=True)
            self._put(partition, records[old:], past=False)
            if len(records) < len(events):
                for error in filter(None, map(Message.error, events)):
                    self._raise_unless_at_end(partition, error)
            place = TopicPartition(self._topic, partition)
            has_more = events[-1].error() is None and (
                consumer.get_watermark_offsets(place, cached=True)[1] > self._next[partition]
            )
            self._note_backlog(partition, has_more)

    def _is_of_a_partition(self, event: Any) -> bool:
        """The client looks for its group's coordinator, though it has no use for the group."""
        if (error := event.error()) and error.code() == KafkaError.GROUP_AUTHORIZATION_FAILED:
            return False
        if event.partition() is None:
            raise self._topic_error(error)
        return True

    def _put(self, partition: int, records: list[Any], *, past: bool) -> None:
        if not records:
            return
        self._inlet.past(past)
        offsets: Sequence[int] = range(records[0].offset(), records[-1].offset() + 1)
        if len(offsets) != len(records):
            offsets = [record.offset() for record in records]
        if self._settings.key:
            routes = [(record.key() or b"").decode(errors="replace") for record in records]
        else:
            routes = [self._topic] * len(records)
        payloads = [record.value() or b"" for record in records]
        cursor = self._move(partition, offsets[-1] + 1)
        self._inlet.put(Messages(payloads, routes, offsets, str(partition), cursor=cursor))

    def _move(self, partition: int, offset: int) -> str:
        self._next[partition] = offset
        present = self._present[partition]
        return json.dumps({"topic": self._topic, "next": offset, "present": present})

    def _note_backlog(self, partition: int, waiting: bool) -> None:
        if self._behind.get(partition) != waiting:
            self._behind[partition] = waiting
            self._inlet.backlog(str(partition), waiting)

    def _raise_unless_at_end(self, partition: int, error: KafkaError) -> None:
        if error.code() in (KafkaError._AUTO_OFFSET_RESET, KafkaError.OFFSET_OUT_OF_RANGE):
            message = (
                f"input `{self._site.name}`: the saved offset {self._next[partition]} of "
                f"`{self._topic}`, partition {partition}, has expired or does not exist"
            )
            hint = (
                "messages may have been lost; to go on from the oldest, set `skip_expired = true`"
            )
            raise run_error("expired-offset", message, hint=hint)
        if error.code() != KafkaError._PARTITION_EOF:
            raise self._topic_error(error)
