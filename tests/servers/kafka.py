"""librdkafka's mock cluster, or the real one that TIDEGATE_TEST_KAFKA names as HOST:PORT."""

import json
import os
import subprocess
import sys
import uuid
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic

from tests.servers.process import until


class Kafka:
    def __enter__(self):
        self.address, self._mock = os.environ.get("TIDEGATE_TEST_KAFKA"), None
        if not self.address:
            self._mock = subprocess.Popen(
                [sys.executable, "-P", Path(__file__).with_name("kafka_mock.py")],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                text=True,
            )
            self.address = self._mock.stdout.readline().strip()
        self._config = {"bootstrap.servers": self.address, "log_level": 0}
        return self

    def __exit__(self, *_):
        if self._mock:
            self._mock.kill()
            self._mock.communicate()

    def mock(self, name, *arguments):
        """Call `rd_kafka_mock_NAME` on the cluster."""
        assert self._call(name, *arguments) == "0"

    def fail(self, api_key, *codes):
        """Have the next requests of one kind answered with these errors."""
        self._call("push_request_errors", api_key, len(codes), *codes)

    def fail_topic(self, topic, code):
        self._call("topic_set_error", topic, code)

    def _call(self, name, *arguments):
        if not self._mock:
            pytest.skip("only the mock cluster can be told to do this")
        print(json.dumps([name, *arguments]), file=self._mock.stdin, flush=True)
        return self._mock.stdout.readline().strip()

    def url(self, topic):
        return f"kafka://{self.address}/{topic}"

    def topic(self, partitions=1):
        """Make one, and return its name."""
        name = f"tidegate-{uuid.uuid4().hex[:12]}"
        if self._mock:
            self.mock("topic_create", name, partitions, 1)
        else:
            admin = AdminClient(self._config)
            admin.create_topics([NewTopic(name, partitions)])[name].result(30)
        return name

    @contextmanager
    def outage(self):
        self.mock("broker_set_down", 1)
        try:
            yield
        finally:
            self.mock("broker_set_up", 1)

    def producer(self):
        return Producer(self._config | {"enable.idempotence": False, "max.in.flight": 1})

    def publish(self, topic, payloads, partition=0, key=None):
        producer = self.producer()
        for payload in payloads:
            producer.produce(topic, payload, key, partition)
        assert producer.flush(30) == 0

    def read(self, topic):
        """Return all that a topic holds now, by partition and offset."""
        config = {"group.id": "tests", "enable.auto.commit": False, "fetch.wait.max.ms": 10}
        with closing(Consumer(self._config | config)) as consumer:
            numbers = consumer.list_topics(topic, 30).topics[topic].partitions
            spans = {
                n: consumer.get_watermark_offsets(TopicPartition(topic, n), 30) for n in numbers
            }
            consumer.assign([TopicPartition(topic, n, low) for n, (low, _) in spans.items()])
            total, found = sum(high - low for low, high in spans.values()), []
            until(lambda: found.extend(consumer.consume(10_000, 0.01)) or len(found) >= total)
        return sorted(found, key=lambda message: (message.partition(), message.offset()))
