"""What `history`, `backtest`, `check` and `explain` make of a real run's state folder."""

import json
import uuid

import pytest

from tests.connectors.runs.plant import EPOCH, Plant, readings

BUSY = "alarm Busy { from r as r per r.line when r.n > 0 }"


def test_messages_that_miss_the_template_are_counted(shell, cleanup, mosquitto):
    settings = f"inputs.r.url = '{mosquitto.url('line-{line}')}'\noutputs.r.url = 'r.jsonl'"
    plant = Plant(
        shell.folder, cleanup, sql="CREATE STREAM all_r AS SELECT * FROM r", toml=settings
    )
    plant.start()
    plant.wait(lambda: plant.size("r") or publish_both(mosquitto))
    counts = plant.stop()["r"]
    assert counts["filtered"] >= 1
    assert counts["read"] == counts["accepted"] + counts["filtered"]
    assert {row["line"] for row in plant.rows("r")} == {"a"}
    assert shell("history", "SELECT COUNT(*) AS n FROM r").column("n") == [counts["accepted"]]
    assert shell("history", "SELECT * FROM rejected").rows == []
    for command in ("check", "explain"):
        assert shell(command, ".").status == 0, "the state folder has learnt the columns"


def publish_both(mosquitto):
    mosquitto.publish("line-a", readings([1]))
    mosquitto.publish("other", [b'{"unrelated": true}'])


def test_amqp_counts_them_too(tmp_path, cleanup, rabbitmq):
    exchange = uuid.uuid4().hex
    url = rabbitmq.url(exchange + "/line-{line}")
    sql = f"CREATE STREAM r (line STRING, n BIGINT) WITH (url = '{url}')"
    plant = Plant(tmp_path, cleanup, sql=sql, toml="outputs.r.url = 'r.jsonl'").start(inputs=1)
    for key in ("other", "line-a"):
        rabbitmq.publish(exchange, key, readings([1]))
    plant.wait_for("r", 1)
    counts = plant.stop()["r"]
    assert [counts[fate] for fate in ("read", "accepted", "filtered")] == [2, 1, 1]


def test_history_has_late_rows_and_processing_streams(shell, cleanup, mosquitto):
    design = """
        stream Load { ts : Timestamp  n : Long }
        component Edge { endpoint { at "amqp://ann:hidden-one@host/load"  stream Load } }
        param least = 0
        stream Total { sum : Long }
        stream Summing { from Load as l where l.n > least create Total(sum(l.n)) window 100 s }
    """
    settings = f"inputs.Load.url = '{mosquitto.url('{id}')}'\noutputs.Total.url = 'total.jsonl'"
    sql = 'CREATE STREAM doubled AS SELECT 2 * "sum" AS n FROM Total'
    plant = Plant(shell.folder, cleanup, tide=design, toml=settings, sql=sql).start(inputs=1)
    mosquitto.publish("e1", readings([1, 2, 200, 3, 400]))
    plant.wait_for("total", 2)
    plant.kill()
    plant.start(inputs=1).stop()
    (late,) = shell("history", "SELECT * FROM late").rows
    assert (late["input"], json.loads(late["raw"])["n"]) == ("Load", 3)
    assert shell("history", "SELECT * FROM total").column("sum") == [6, 200, 400]
    assert shell("history", "SELECT n FROM doubled").column("n") == [12, 400, 800]
    assert not plant.leaks("hidden-one")


@pytest.mark.parametrize("form", ["mqtt://ann:${PW}@${HOST}/plant/{line}", "${URL}", "${SPLIT}"])
def test_no_secret_is_needed_to_look_back(shell, cleanup, start_mosquitto, monkeypatch, form):
    broker = start_mosquitto(users={"ann": "right-one"})
    host = f"127.0.0.1:{broker.port}"
    variables = {
        "PW": "right-one",
        "HOST": host,
        "SITE": "plant",
        "URL": f"mqtt://ann:right-one@{host}/plant/{{line}}",
    }
    url = form.replace("${SPLIT}", "mqtt://ann:${PW}@${HOST}/${SITE}/{line}")
    sql = f"CREATE STREAM r (ts TIMESTAMP, line STRING, n BIGINT) WITH (url = '{url}')"
    plant = Plant(shell.folder, cleanup, sql=sql, tide=BUSY, toml="outputs.alarms.url = 'a.jsonl'")
    with monkeypatch.context() as environment:
        for name, value in variables.items():
            environment.setenv(name, value)
        plant.start(inputs=1)
    broker.publish("plant/a", readings([1]), login=("ann", "right-one"))
    plant.wait_for("a", 1)
    plant.stop()
    assert not plant.leaks("right-one")
    assert shell("backtest", ".", "--output", "alarms=-").rows == plant.rows("a")
    checked = shell("check", ".")
    assert (checked.status, checked.out.count("\n")) == (0, 1)
    assert "needed by a run" in checked.err
    assert shell("explain", ".").status == 0


@pytest.mark.parametrize(
    "setting", ["url = '${DATA}/r.csv'", "url = 'mqtt://host/r', where = 'n > ${DATA}'"]
)
def test_a_variable_that_decides_the_rows_is_needed(shell, setting):
    shell.write("p.tide", "stream r { ts : Timestamp  line : String  n : Long }\n" + BUSY)
    shell.write("tidegate.toml", f"inputs.r = {{ {setting} }}")
    for command in ("check", "backtest"):
        assert "DATA is not set" in shell(command, ".").err


def test_mending_the_code_gets_a_run_past_a_failure(shell, cleanup, mosquitto):
    design = """
        device Meter { source n as Integer; }
        context Inverse as Integer { when provided n from Meter always publish; }
    """
    code = """
from generated import AbstractInverse

class Inverse(AbstractInverse):
    def on_n(self, n):
        return 10 // n.value
"""
    settings = f"inputs.Meter.url = '{mosquitto.url('{id}')}'\noutputs.Inverse.url = 'out.jsonl'"
    plant = Plant(shell.folder, cleanup, tide=design, toml=settings)
    shell("generate", ".")
    shell.write("components.py", code)
    plant.start(inputs=1)
    mosquitto.publish("m", [b'{"n": 1}', b'{"n": 0}', b'{"n": 2}'])
    assert plant.process.wait(60) == 1
    assert "make the code handle it and start again" in plant.log()
    shell.write("components.py", code.replace("n.value", "(n.value or -1)"))
    assert [row["value"] for row in plant.start().wait_for("out", 3)] == [10, -10, 5]


def test_a_key_that_some_messages_lack_does_not_depend_on_the_batch(tmp_path, cleanup, kafka):
    topic = kafka.topic()
    kafka.publish(topic, [json.dumps({"ts": EPOCH, "line": "own"}).encode()])
    kafka.publish(topic, readings([1]), key="keyed")
    sql = f"""CREATE STREAM r (ts TIMESTAMP, line STRING)
              WITH (url = '{kafka.url(topic)}', key = '{{line}}')"""
    plant = Plant(tmp_path, cleanup, sql=sql, toml="outputs.r.url = 'r.jsonl'").start()
    assert [row["line"] for row in plant.wait_for("r", 2)] == ["own", "keyed"]
