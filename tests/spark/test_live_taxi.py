"""examples/taxi on a Kafka topic, against the plain loop that the embedded engine also equals."""

import json
import runpy
import sys
import time
from collections import Counter

import pytest

from tests.models.samples import taxi, taxi_labels, window_of
from tidegate import cli
from tidegate.runtime.live.monitor import Monitor
from tidegate.runtime.spark.live_run import SparkLiveRun

LATER = json.dumps({"ts": "2026-06-08T09:00:00Z", "latitude": 48.1, "longitude": 11.5})


def written(shell, name):
    path = shell.folder / f"out/{name}.jsonl"
    return list(map(json.loads, path.read_text().split("\n")[:-1])) if path.exists() else []


@pytest.mark.parametrize("way", ["engine", "export"])
def test_live_labels_and_counts(spark, shell, kafka, monkeypatch, way):
    """Two batches part in the middle of a window. Only a later trip moves Spark's time on."""
    lines, trips, labelled = taxi(shell.folder), kafka.topic(), kafka.topic()
    labels, unsent = taxi_labels(lines), [lines[:250], [*lines[250:], LATER]]
    windows = Counter((window_of(ts), cluster) for ts, cluster in labels)
    deadline = time.monotonic() + 300

    def totals():
        return {x["cluster"]: x["trips"] for x in written(shell, "totals")}

    def each_turn(_, run):
        assert isinstance(run, SparkLiveRun)
        assert time.monotonic() < deadline, totals()
        counts = run.report.outputs
        if unsent and totals():
            kafka.publish(trips, unsent.pop())
        elif counts.get("publish", 0) > len(lines) and counts.get("demand", 0) >= len(windows):
            run.stop()

    kafka.publish(trips, unsent.pop(0))
    monkeypatch.setattr(Monitor, "update", each_turn)
    flags = [f"--input={name}={kafka.url(trips)}" for name in ("trips", "pickups")]
    flags.append(f"--output=publish={kafka.url(labelled)}")
    if way == "engine":
        done = shell("run", ".", *flags, "--engine=spark")
    else:
        assert shell("export", ".", *flags, "--to=spark", "--out=app").status == 0
        # The application ends in the `tidegate` command, which must stay in this process's JVM.
        monkeypatch.setattr(sys, "argv", ["app.py"])
        monkeypatch.setattr(cli, "main", lambda: None)
        runpy.run_path(str(shell.folder / "app/app.py"), run_name="__main__")
        done = shell(*sys.argv[1:])
    assert done.status == 0, done.err
    rows = (json.loads(message.value()) for message in kafka.read(labelled))
    assert sorted((x["ts"], x["cluster"]) for x in rows) == sorted(taxi_labels([*lines, LATER]))
    assert totals() == Counter(cluster for _, cluster in labels)
    demand = [((x["window_start"], x["cluster"]), x["trips"]) for x in written(shell, "demand")]
    assert sorted(demand) == sorted(windows.items())
