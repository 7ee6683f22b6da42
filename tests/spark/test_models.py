"""Models on Spark and in exported applications, against the embedded engine."""

import json
from collections import Counter

import pytest

from tests.flows.drawing import draw, live_in, node, out
from tests.models.samples import blobs, fares, numbers_of, taxi, taxi_labels, taxi_model, window_of
from tests.spark.exports import application
from tidegate.engines.spark import training

ON_SPARK = ("--engine", "spark", "--master", "local[2]")


def lines_of(path):
    files = sorted(path.glob("part-*")) if path.is_dir() else [path]
    return [json.loads(line) for file in files for line in file.read_text().splitlines()]


def assert_alike(found, expected):
    assert numbers_of(found) == pytest.approx(numbers_of(expected), 1e-9)
    assert list(found) == list(expected)
    for key in ("features", "sizes", "rows", "skipped"):
        assert found.get(key) == expected.get(key)


def test_both_engines_train_the_same_models(spark, shell, monkeypatch):
    """These groups overlap, and there are more rows than a sample, so the start decides."""
    trained, original = [], training.SparkRows
    monkeypatch.setattr(training, "SparkRows", lambda rows: trained.append(1) or original(rows))
    shell.write("r.jsonl", [*blobs(4_500, spread=1.5), {"x": None}, {"x": -0.0, "flow rate": 0}])
    shell.write("s.jsonl", [*fares(200), {"km": "NaN", "minutes": 1, "fare": 1}])
    shell.write(
        "a.sql",
        """CREATE STREAM r WITH (url = 'r.jsonl');
        CREATE STREAM s (km DOUBLE, minutes INT, fare DOUBLE) WITH (url = 's.jsonl');
        CREATE MODEL k WITH (type = 'kmeans', clusters = 5) AS SELECT * FROM r;
        CREATE MODEL l WITH (type = 'linear_regression', target = fare)
        AS SELECT *, 1 AS one FROM s""",
    )
    models = []
    for flags in ((), ON_SPARK):
        done = shell("train", ".", *flags)
        assert done.status == 0, done.err
        models.append([json.loads(shell.read(f"{name}.model.json")) for name in "kl"])
    assert len(trained) == 2
    for embedded, on_spark in zip(*models, strict=True):
        assert_alike(on_spark, embedded)


def test_a_failing_row_is_rejected_and_too_few_rows_fail_the_run(spark, shell):
    shell.write("r.jsonl", [{"x": x} for x in (0, 1, 2, 4)])
    query = "CREATE MODEL m WITH (type = 'kmeans', clusters = {}) AS SELECT {} AS y FROM r"
    done = shell("sql", query.format(3, "4 / x"), "--input", "r=r.jsonl", *ON_SPARK)
    assert (done.status, "1 rejected" in done.err) == (0, True), done.err
    assert json.loads(shell.read("m.model.json"))["centres"] == [[1], [2], [4]]
    done = shell("sql", query.format(5, "x"), "--input", "r=r.jsonl", *ON_SPARK)
    assert (done.status, "5 clusters need" in done.err) == (1, True), done.err


@pytest.mark.parametrize("way", ["engine", "export"])
def test_the_taxi_flows_give_the_same_labels_and_counts(spark, shell, way):
    labels, data = taxi_labels(taxi(shell.folder)), shell.folder / "out"
    (shell.folder / "sectors.model.json").unlink()
    for name in ("train", "label", "count"):
        flow = (f"{name}.flow.json", "--profile", "files")
        if way == "engine":
            done = shell("run", *flow, *ON_SPARK)
            assert done.status == 0, done.err
        else:
            done = shell("export", *flow, "--to", "spark", "--out", name)
            assert done.status == 0, done.err
            assert "tidegate." not in shell.read(f"{name}/app.py").partition("def program")[2]
            assert not (shell.folder / name / ".project").exists()
            with application(spark, shell.folder / name / "app.py") as job:
                job.run()
    assert_alike(json.loads(shell.read("sectors.model.json")), taxi_model())
    assert [(x["ts"], x["cluster"]) for x in lines_of(data / "labelled.jsonl")] == labels
    totals = {x["cluster"]: x["trips"] for x in lines_of(data / "totals.jsonl")}
    assert totals == Counter(cluster for _, cluster in labels)
    demand = {
        (x["window_start"], x["cluster"]): x["trips"] for x in lines_of(data / "demand.jsonl")
    }
    assert demand == Counter((window_of(ts), cluster) for ts, cluster in labels)


def test_an_exported_application_labels_a_kafka_stream(spark, shell, kafka):
    lines, trips, labelled = taxi(shell.folder)[:200], kafka.topic(), kafka.topic()
    kafka.publish(trips, [line.encode() for line in lines])
    topics = f"--input=trips={kafka.url(trips)}", f"--output=publish={kafka.url(labelled)}"
    done = shell("export", "label.flow.json", *topics, "--to", "spark", "--out", "app")
    assert done.status == 0, done.err
    with application(spark, shell.folder / "app" / "app.py") as job:
        job.start()
        for query in job.spark.streams.active:
            query.processAllAvailable()
    rows = (json.loads(message.value()) for message in kafka.read(labelled))
    assert sorted((x["ts"], x["cluster"]) for x in rows) == sorted(taxi_labels(lines))


def test_a_carried_flow_has_its_model_and_its_paths_but_no_password(shell):
    taxi(shell.folder)
    password = 'hunter"é2'
    trips = live_in("mqtt://localhost/trips", "ts TIMESTAMP, latitude DOUBLE, longitude DOUBLE")
    trips["settings"] |= {"username": "u", "password": password}
    draw(
        shell,
        trips=trips,
        scored=node("apply", "trips", file="sectors.model.json"),
        odd=node("alarm", "scored", when="anomaly_score > 1"),
        a=out("odd.changes", "a.jsonl"),
        b=out("scored", "b.jsonl"),
    )
    files = "--input", "trips=data/morning.jsonl"
    done = shell("export", "plant.flow.json", *files, "--to", "spark", "--out", "app")
    assert done.status == 0, done.err
    copy = json.loads(shell.read("app/.project/plant.flow.json"))["nodes"]
    assert copy["trips"]["settings"]["password"] == "${TRIPS_PASSWORD}"
    assert [copy[x]["settings"]["url"] for x in "ab"] == [f"{shell.folder}/{x}.jsonl" for x in "ab"]
    assert json.loads(shell.read("app/.project/sectors.model.json")) == taxi_model()
    assert "sectors.model.json" not in shell.read("app/app.py").partition("def program")[2]
