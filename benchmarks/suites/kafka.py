"""Kafka in, a filter, and Kafka out, beside Quix Streams and Bytewax."""

import os
import signal
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

from confluent_kafka import OFFSET_END, Consumer, Producer, TopicPartition

from benchmarks import tables
from benchmarks.environments import peer_python
from benchmarks.process import Command
from benchmarks.programs import DRIVERS, TIDEGATE
from benchmarks.runner import Runner
from benchmarks.throughput import LIMIT, PATIENCE, PROBE, SHARES, Load, against, race, wait_until
from tests.servers.kafka import Kafka

MESSAGES = 600_000
TURNS = 2
LEAST_TIMES = 2
IN_A_PARTITION = 50_000
"""The mock cluster keeps 5 MB of each."""
LABELS = {
    "tidegate": "Tidegate, journal on",
    "quix": "Quix Streams 3.28",
    "bytewax": "Bytewax 0.21, one worker",
}

PROGRAM = f"""
CREATE STREAM readings (ts TIMESTAMP, n BIGINT, sensor STRING, value DOUBLE);
CREATE STREAM high AS SELECT n, sensor, value FROM readings WHERE value > {LIMIT};
"""
SETTINGS = """
[inputs.readings]
url = "{readings}"

[outputs.high]
url = "{high}"
key = "{{sensor}}"
"""


class KafkaLink:
    """The load is written while the program is paused, so only the cluster shares its cores."""

    def __init__(self, cluster: Kafka, watcher: Consumer, partitions: int) -> None:
        self.cluster, self._watcher, self._partitions = cluster, watcher, partitions
        self.readings, self.high = cluster.topic(partitions), cluster.topic(2 * partitions)
        self._process = 0

    def prepare(self, load: Load, process: int) -> None:
        producer = Producer({"bootstrap.servers": self.cluster.address, "linger.ms": 500})
        for partition in range(self._partitions):
            producer.produce(self.readings, PROBE, "probe", partition)
        producer.flush()
        self._await(0)
        time.sleep(0.5)
        self._process = process
        os.kill(process, signal.SIGSTOP)
        for number, payload in enumerate(load.payloads):
            sensor = number % 1000
            producer.produce(self.readings, payload, f"s{sensor}", sensor % self._partitions)
            if number % IN_A_PARTITION == 0:
                producer.flush()
        producer.flush()

    def carry(self, load: Load) -> None:
        os.kill(self._process, signal.SIGCONT)
        self._await(load.expected.height)

    def answers(self) -> list[bytes]:
        return [message.value() for message in self.cluster.read(self.high)]

    def _await(self, answers: int) -> None:
        """Each partition has had a probe too."""
        ends = [TopicPartition(self.high, n, OFFSET_END) for n in range(2 * self._partitions)]

        def have_come() -> bool:
            found = self._watcher.offsets_for_times(ends, PATIENCE)
            return sum(each.offset for each in found) >= self._partitions + answers

        wait_until(have_come, f"answer {answers:,}", 0.01)


@contextmanager
def kafka_link(partitions: int, _folder: Path) -> Iterator[KafkaLink]:
    with Kafka() as cluster:
        config = {"bootstrap.servers": cluster.address, "group.id": "watcher"}
        with closing(Consumer(config)) as watcher:
            yield KafkaLink(cluster, watcher, partitions)


def run(runner: Runner) -> str:
    count = runner.rows or MESSAGES
    partitions = -(-count // IN_A_PARTITION)
    programs = {"tidegate": tidegate} | {name: partial(_peer, name) for name in ("quix", "bytewax")}
    link, rows = partial(kafka_link, partitions), []
    for share, every in SHARES.items():
        races = race(runner, f"kafka-1-in-{every}", Load(count, every), link, programs, TURNS)
        peers = [each.rate for name, each in races.items() if name != "tidegate"]
        for name, own in races.items():
            is_judged = name == "tidegate" and peers
            verdict = against(own.rate, max(peers), LEAST_TIMES) if is_judged else ["", ""]
            rows.append([share, LABELS[name], *own.cells(), *verdict])
    header = [
        *("case", "program", "messages a second", "for a CPU second", "peak MB"),
        *("times the faster peer's rate", f"at least {LEAST_TIMES}"),
    ]
    return (
        f"{count:,} messages, {IN_A_PARTITION:,} in each partition.\n\n{tables.table(header, rows)}"
    )


def tidegate(link: KafkaLink, folder: Path) -> Command:
    project, url = folder / "project", link.cluster.url
    project.mkdir()
    (project / "high.sql").write_text(PROGRAM)
    settings = SETTINGS.format(readings=url(link.readings), high=url(link.high))
    (project / "tidegate.toml").write_text(settings)
    return [TIDEGATE, "run", project]


def _peer(name: str, link: KafkaLink, _folder: Path) -> Command:
    ends = link.cluster.address, link.readings, link.high
    return [peer_python(name), DRIVERS / f"{name}_kafka.py", *ends, str(LIMIT)]
