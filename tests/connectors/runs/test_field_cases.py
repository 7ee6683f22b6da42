"""What brokers do in the field, through the whole product."""

import json
import uuid

from tests.connectors.runs.plant import Plant, readings
from tests.servers.relay import Relay

COPY = """
CREATE STREAM r (ts TIMESTAMP, n BIGINT) WITH (url = '{url}', delay = '{delay}');
CREATE STREAM numbers AS SELECT n FROM r;
CREATE STREAM counts AS SELECT COUNT(*) AS total
FROM TUMBLE(r, ts, INTERVAL '100' SECOND) GROUP BY window_start, window_end;
CREATE SINK out FROM numbers WITH (url = '{out}');
CREATE SINK windows FROM counts WITH (url = 'counts.jsonl');
"""


def copying(tmp_path, cleanup, url, out="numbers.jsonl", delay="1 min", **files):
    return Plant(tmp_path, cleanup, sql=COPY.format(url=url, out=out, delay=delay), **files)


def numbers(plant, count):
    return [row["n"] for row in plant.wait_for("numbers", count)]


def test_a_broker_that_is_down_at_the_start_and_restarts_twice(tmp_path, cleanup, mosquitto):
    mosquitto.stop()
    settings = "outputs.status.url = 'status.jsonl'"
    plant = copying(tmp_path, cleanup, mosquitto.url("r"), toml=settings).start()

    def is_connected():
        states = [row["connected"] for row in plant.rows("status") if row["name"] == "r"]
        return states[-1] if states else None

    for turn in range(3):
        plant.wait(lambda: is_connected() is False)
        if turn == 2:
            mosquitto.forget_sessions()
        mosquitto.start()
        plant.wait(is_connected)
        mosquitto.publish("r", readings([turn]))
        assert numbers(plant, turn + 1) == list(range(turn + 1))
        mosquitto.stop()
    errors = " ".join(row["error"] or "" for row in plant.rows("status"))
    assert "Connection refused" in errors
    assert "lost the session" in errors


def test_a_bad_message_does_not_come_back_and_a_backlog_is_not_late(
    tmp_path, cleanup, start_mosquitto
):
    broker = start_mosquitto()
    plant = copying(tmp_path, cleanup, broker.url("r"), delay="1 s").start(inputs=1)
    broker.publish("r", [b"\xff{", *readings([0])])
    numbers(plant, 1)
    plant.stop()
    broker.publish("r", readings(range(100, 1000)))
    assert numbers(plant.start(), 901) == [0, *range(100, 1000)]
    counts = plant.stop()["r"]
    assert [counts[name] for name in ("read", "rejected", "duplicate", "late")] == [902, 1, 0, 0]


def test_overlapping_filters_and_a_retained_message(tmp_path, cleanup, mosquitto):
    design = """
        stream Wide { n : Long }
        stream Narrow { n : Long }
        action Ring { Ring(n as Long); }
        device Bell { action Ring; }
        policy Every { from Wide as w when w.n > 0 execute Bell.Ring(w.n) }
    """
    settings = f"""
        inputs.Wide.url = "{mosquitto.url("a/#")}"
        inputs.Narrow.url = "{mosquitto.url("a/b")}"
        actions.Bell.url = "{mosquitto.url("bell")}"
        outputs.Wide.url = "wide.jsonl"
        outputs.Narrow.url = "narrow.jsonl"
    """
    bell = mosquitto.client("bell")
    mosquitto.publish("a/b", [b'{"n": 1}'], retain=True)
    plant = Plant(tmp_path, cleanup, tide=design, toml=settings).start(inputs=2)
    mosquitto.publish("a/b", [b'{"n": 2}'])
    for name in ("wide", "narrow"):
        assert [row["n"] for row in plant.wait_for(name, 2)] == [1, 2]
    plant.stop()
    assert [json.loads(message.payload) for message in bell.wait_for(1)] == [{"n": 2}]


def test_a_refused_password_ends_the_run(tmp_path, cleanup, start_mosquitto):
    broker = start_mosquitto(users={"ann": "right-one"})
    url = broker.url("r").replace("//", "//ann:wrong-one@")
    said = copying(tmp_path, cleanup, url).start().failure()
    assert "refused the user `ann`" in said
    assert "wrong-one" not in said
    kept = (path for path in (tmp_path / ".tidegate").rglob("*") if path.is_file())
    assert not [path for path in kept if b"wrong-one" in path.read_bytes()]


def test_rows_wait_on_disk_for_an_output_that_is_away(tmp_path, cleanup, start_mosquitto):
    source, target = start_mosquitto(), start_mosquitto()
    relay, listener = cleanup.enter_context(Relay(target.port)), target.client("out")
    out = target.url("out").replace(str(target.port), str(relay.port))
    plant = copying(tmp_path, cleanup, source.url("r"), out)
    with relay.outage():
        plant.start(inputs=1)
        source.publish("r", readings(range(361)))
        plant.wait_for("counts", 3)
        plant.kill()
        plant.start(inputs=1)
        source.publish("r", readings(range(361, 500)))
    assert [json.loads(each.payload)["n"] for each in listener.wait_for(500)] == list(range(500))


def test_an_empty_kafka_partition_and_a_backlog_and_then_an_expired_offset(
    tmp_path, cleanup, kafka
):
    topic = kafka.topic(partitions=3)
    kafka.publish(topic, readings(range(30_000)), partition=1)
    kafka.publish(topic, readings([30_100]), partition=2)
    plant = copying(tmp_path, cleanup, kafka.url(topic), delay="0 s").start()
    assert plant.wait_for("counts", 300) == [{"total": 100}] * 300
    assert plant.stop()["r"]["late"] == 0
    for n in (30_101, 30_102):
        kafka.publish(topic, readings([n]), partition=2)
    kafka.mock("partition_delete_records", topic, 2, 2)
    assert f"the saved offset 1 of `{topic}`, partition 2, has expired" in plant.start().failure()


def test_components_on_amqp_across_a_broken_channel(tmp_path, cleanup, rabbitmq):
    relay, exchange = cleanup.enter_context(Relay(rabbitmq.port)), uuid.uuid4().hex
    plant = Plant(
        tmp_path,
        cleanup,
        tide="""
            stream Load { ts : Timestamp  n : Long }
            component Edge { endpoint { at "/load"  stream Load } }
            component Core { endpoint { at "/load"  stream Load } }
        """,
        toml=f"""
            inputs.Load = {{ url = "{rabbitmq.url(exchange, relay.port)}", drop_duplicates = true }}
            outputs.Load.url = "numbers.jsonl"
        """,
    ).start(inputs=1)
    relay.loses_client_data = True
    rabbitmq.publish(exchange, "Edge.Load.e1", readings([0]))
    numbers(plant, 1)
    with relay.outage():
        rabbitmq.publish(exchange, "Core.Load", readings([1]))
    rows = plant.wait_for("numbers", 2)
    assert [(r["n"], r["component"], r["id"]) for r in rows] == [
        (0, "Edge", "e1"),
        (1, "Core", None),
    ]
    assert plant.stop()["Load"]["duplicate"] == 1


def test_a_component_on_amqp_is_heard_and_commanded(tmp_path, cleanup, rabbitmq):
    exchange = uuid.uuid4().hex
    rabbitmq.bind(exchange, exchange, "*.Grow.#")
    design = """
        stream Load { ts : Timestamp  n : Long }
        action Scale { Grow(n as Long); }
        component Edge { endpoint { at "/load"  stream Load  action Scale } }
        policy Busy { from Edge stream Load as l when l.n > 0 execute Edge.Grow(l.n) }
    """
    url = rabbitmq.url(exchange)
    settings = f"inputs.Edge.url = '{url}'\nactions.Edge.url = '{url}'"
    plant = Plant(tmp_path, cleanup, tide=design, toml=settings).start(inputs=1)
    rabbitmq.publish(exchange, "Core.Load.c1", readings([1]))
    rabbitmq.publish(exchange, "Edge.Load.e1", readings([2]))
    commands = []
    plant.wait(lambda: commands.extend(rabbitmq.take(exchange)) or commands)
    assert [(how.routing_key, body) for how, _, body in commands] == [("Edge.Grow.e1", b'{"n":2}')]
    assert plant.stop()["Edge"]["read"] == 1
