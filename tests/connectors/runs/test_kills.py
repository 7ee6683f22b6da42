"""`kill -9` at random moments, under load."""

import json
import random
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

from tests.connectors.runs.plant import Plant, readings

DESIGN = """
stream Reading { ts : Timestamp  n : Long }
action Ring { Ring(n as Long); }
device Bell { action Ring; }
policy Tenth { from Reading as r when r.n % 10 = 0 execute Bell.Ring(r.n) }
"""
QUERIES = """
CREATE STREAM numbers AS SELECT n FROM Reading;
CREATE STREAM copied AS SELECT n FROM Reading;
CREATE STREAM counts AS SELECT COUNT(*) AS total, MIN(n) AS least
FROM TUMBLE(Reading, ts, INTERVAL '100' SECOND) GROUP BY window_start, window_end;
"""
SETTINGS = """
inputs.Reading = {{ url = "{readings}", delay = "1000 s" }}
actions.Bell.url = "{bell}"
outputs.numbers.url = "numbers.jsonl"
outputs.counts.url = "counts.jsonl"
outputs.copied.url = "sqlite:///copy.db"
"""
BURST, PAUSE = 20, 0.02


@contextmanager
def load(publish):
    """Yield a list whose length is the number of messages that the broker has acknowledged."""
    sent, enough = [], threading.Event()

    def run():
        while not enough.wait(PAUSE):
            numbers = range(len(sent), len(sent) + BURST)
            publish(readings(numbers))
            sent.extend(numbers)

    with ThreadPoolExecutor() as pool:
        running = pool.submit(run)
        try:
            yield sent
        finally:
            enough.set()
        running.result()


def kill_often(plant, publish, kills):
    """Most kills come in full flow, and the rest while it starts. Return what was published."""
    moments = random.Random(kills)
    plant.start(inputs=1)
    with load(publish) as sent:
        for kill in range(kills):
            size = plant.size("numbers")
            if kill % 5 == 4:
                time.sleep(moments.uniform(0.2, 1.2))
            else:
                plant.wait(lambda size=size: plant.size("numbers") > size)
                time.sleep(moments.uniform(0, 0.25))
            assert plant.process.poll() is None, plant.log()
            plant.kill()
            if kill % 10 == 5:
                plant.start(inputs=1).stop()  # So that there are checkpoints to restore.
            plant.start()
    plant.wait(lambda: sent[-1] in {row["n"] for row in plant.rows("numbers")[-1000:]})
    return sent


def assert_nothing_lost_or_doubled(plant, sent, commands):
    """`commands` returns the (payload, id) of each that has arrived."""
    tenths = set(sent[::10])
    plant.wait(lambda: {json.loads(payload)["n"] for payload, _ in commands()} >= tenths)
    counts = plant.stop()["Reading"]
    assert (counts["accepted"], counts["late"]) == (len(sent), 0)
    assert [row["n"] for row in plant.rows("numbers")] == sent
    with closing(sqlite3.connect(plant.folder / "copy.db")) as database:
        assert [n for (n,) in database.execute("SELECT n FROM copied ORDER BY rowid")] == sent
    windows = plant.rows("counts")
    assert len(windows) >= len(sent) // 100 - 11
    assert [row["least"] for row in windows] == sent[::100][: len(windows)]
    assert [row["total"] for row in windows] == [100] * len(windows)
    distinct = set(commands())
    assert len(distinct) == len({identity for _, identity in distinct}) == len(tenths)
    print(f"{len(sent)} messages, {counts['duplicate']} sent again by the broker")


def test_fifty_kills_on_mosquitto(tmp_path, cleanup, mosquitto):
    settings = SETTINGS.format(readings=mosquitto.url("readings"), bell=mosquitto.url("bell"))
    plant = Plant(tmp_path, cleanup, tide=DESIGN, sql=QUERIES, toml=settings)
    sensor, bell = mosquitto.client(), mosquitto.client("bell")
    sent = kill_often(plant, lambda payloads: sensor.publish("readings", payloads), 50)
    assert_nothing_lost_or_doubled(
        plant,
        sent,
        lambda: [(m.payload, dict(m.properties.UserProperty)["id"]) for m in list(bell.messages)],
    )


def test_eight_kills_on_kafka(tmp_path, cleanup, kafka):
    topic, bell, producer = kafka.topic(partitions=2), kafka.topic(), kafka.producer()
    settings = SETTINGS.format(readings=kafka.url(topic), bell=kafka.url(bell))
    plant = Plant(tmp_path, cleanup, tide=DESIGN, sql=QUERIES, toml=settings)

    def publish(payloads):
        for payload in payloads:
            producer.produce(topic, payload, partition=1)
        assert producer.flush(30) == 0

    sent = kill_often(plant, publish, 8)
    assert_nothing_lost_or_doubled(
        plant, sent, lambda: [(m.value(), dict(m.headers())["id"]) for m in kafka.read(bell)]
    )
