"""examples/parking on a standalone master with two workers, against the embedded engine."""

import json
import os
import shutil
import signal
from collections import Counter
from datetime import datetime

import pytest

from tests.commands import spawned
from tests.framework.test_parking import EXAMPLE, PERIOD, readings
from tests.live.test_mosquitto import started
from tests.servers.process import until
from tests.servers.spark import QUICK_START, SparkStandalone

PATIENCE = 600
OUTPUTS = ["--output=ParkingAvailability=free.jsonl", "--output=actions=actions.jsonl"]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with SparkStandalone(tmp_path_factory.mktemp("spark")) as standalone:
        yield standalone


@pytest.fixture
def city(tmp_path, monkeypatch):
    """Workers have another working directory, and can see the project only through the job."""
    configured = tmp_path / "conf"
    configured.mkdir()
    (configured / "spark-defaults.conf").write_text(
        f"spark.executor.extraJavaOptions {QUICK_START}"
    )
    monkeypatch.setenv("SPARK_CONF_DIR", str(configured))
    monkeypatch.setenv("SPARK_SUBMIT_OPTS", QUICK_START)
    return shutil.copytree(EXAMPLE, tmp_path / "parking")


def lines(path):
    text = path.read_text() if path.exists() else ""
    return [json.loads(line) for line in text.splitlines(keepends=True) if line.endswith("\n")]


def embedded(city, rows):
    (city / "in.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    done = spawned("run", ".", "--input=PresenceSensor=in.jsonl", *OUTPUTS, cwd=city)
    assert done.status == 0, done.err
    results = [lines(city / name) for name in ("free.jsonl", "actions.jsonl")]
    for name in ("free.jsonl", "actions.jsonl"):
        (city / name).unlink()
    return results


def test_on_files(cluster, city):
    free, actions = embedded(city, readings(0))
    call = "run", ".", "--input=PresenceSensor=in.jsonl", *OUTPUTS
    with started(city, *call, "--engine=spark", f"--master={cluster.url}") as (run, _, err):
        assert run.wait(PATIENCE) == 0, err()
    assert lines(city / "free.jsonl") == free
    assert deeds(lines(city / "actions.jsonl")) == deeds(actions)
    assert "400 rows read, 400 accepted" in err()
    assert len(actions) > 50


def test_live_through_the_loss_of_an_executor_and_of_the_driver(cluster, city, kafka):
    rows = list(readings(0))
    rows.append(last := rows[-1] | {"ts": rows[-1]["ts"] + 2 * PERIOD})
    free, actions = embedded(city, rows)
    topic = kafka.topic(partitions=1)
    call = "run", ".", f"--input=PresenceSensor={kafka.url(topic)}", *OUTPUTS, "--dry-run"
    call += "--engine=spark", f"--master={cluster.url}"

    def wait(condition):
        until(lambda: run.poll() is not None or condition(), PATIENCE, err)
        assert run.poll() is None, err()

    def publish_until_closed(part):
        kafka.publish(topic, map(json.dumps, part))
        closed = [row for row in free if milliseconds(row) <= part[-1]["ts"] - 10_000]
        wait(lambda: len(lines(city / "free.jsonl")) >= len(closed))

    with started(city, *call) as (run, _, err):
        publish_until_closed(rows[:130])
        kafka.publish(topic, map(json.dumps, rows[130:200]))
        os.kill(cluster.executors()[0], signal.SIGKILL)
        publish_until_closed(rows[200:270])
        kafka.publish(topic, map(json.dumps, rows[270:330]))
        checkpoints = city / ".tidegate/dry-run/spark/checkpoint"
        wait(lambda: newest(checkpoints / "offsets") > newest(checkpoints / "commits"))
        run.kill()
    until(lambda: not cluster.status().get("activeapps"), PATIENCE)
    with started(city, *call) as (run, _, err):
        publish_until_closed(rows[330:])
        expected = [row for row in actions if milliseconds(row) < last["ts"] - 10_000]
        wait(lambda: len(lines(city / "actions.jsonl")) >= len(expected))
        run.terminate()
        assert run.wait(PATIENCE) == 0, err()
    assert lines(city / "free.jsonl") == [row for row in free if milliseconds(row) < last["ts"]]
    assert deeds(lines(city / "actions.jsonl")) == deeds(expected)


def milliseconds(row):
    return datetime.fromisoformat(row["time"]).timestamp() * 1000


def newest(folder):
    return max(int(path.name) for path in folder.glob("[0-9]*") if path.name.isdigit())


def deeds(actions):
    return Counter((row["id"], row["time"], row["target"], str(row["args"])) for row in actions)
