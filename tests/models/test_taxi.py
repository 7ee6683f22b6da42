"""examples/taxi on the embedded engine, against a plain loop."""

import json
import runpy
from collections import Counter

import pytest

from tests.commands import ROOT
from tests.connectors.runs.plant import Plant
from tests.models.samples import numbers_of, taxi, taxi_labels, taxi_model, window_of
from tidegate.lang.flow import write_flow


def rows_of(shell, name):
    return list(map(json.loads, shell.read(f"out/{name}.jsonl").splitlines()))


def test_the_data_is_what_its_script_makes(tmp_path):
    made = runpy.run_path(str(ROOT / "examples/taxi/make_data.py"))["write"](tmp_path)
    assert made == taxi(tmp_path / "taxi")
    assert (tmp_path / "last_week.csv").read_text() == (
        tmp_path / "taxi/data/last_week.csv"
    ).read_text()


@pytest.mark.parametrize("together", [False, True])
def test_the_three_flows_on_files(shell, together):
    labels = taxi_labels(taxi(shell.folder))
    (shell.folder / "sectors.model.json").unlink()
    flows = [f"{name}.flow.json" for name in ("train", "label", "count")]
    for text in map(shell.read, flows):
        assert write_flow(json.loads(text)) == text
    for call in [("train", "."), ("run", ".")] if together else [("run", each) for each in flows]:
        done = shell(*call, "--profile", "files")
        assert done.status == 0, done.err
    trained = json.loads(shell.read("sectors.model.json"))
    assert numbers_of(trained) == pytest.approx(numbers_of(taxi_model()), 1e-9)
    assert [(x["ts"], x["cluster"]) for x in rows_of(shell, "labelled")] == labels
    totals = {x["cluster"]: x["trips"] for x in rows_of(shell, "totals")}
    assert totals == Counter(cluster for _, cluster in labels)
    assert len(totals) == 8
    demand = {(x["window_start"], x["cluster"]): x["trips"] for x in rows_of(shell, "demand")}
    assert demand == Counter((window_of(ts), cluster) for ts, cluster in labels)


def test_the_whole_project_on_kafka(shell, kafka, cleanup):
    lines = taxi(shell.folder)
    labels, trips, labelled = taxi_labels(lines), kafka.topic(), kafka.topic()
    kafka.publish(trips, [line.encode() for line in lines])
    plant = Plant(shell.folder, cleanup).start(
        f"--input=trips={kafka.url(trips)}",
        f"--output=publish={kafka.url(labelled)}",
        f"--input=pickups={kafka.url(trips)}",
    )
    totals = Counter(cluster for _, cluster in labels)
    plant.wait(lambda: {x["cluster"]: x["trips"] for x in plant.rows("out/totals")} == totals)
    windows = Counter((window_of(ts), cluster) for ts, cluster in labels if ts[14] != "5")
    closed = plant.wait_for("out/demand", len(windows))[: len(windows)]
    plant.stop()
    assert {(x["window_start"], x["cluster"]): x["trips"] for x in closed} == windows
