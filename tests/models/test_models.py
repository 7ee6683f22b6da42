"""Training and applying, from Python, SQL and flows."""

import json
import random

import numpy as np
import pytest

import tidegate as tg
from tests.commands import at
from tests.connectors.runs.plant import Plant
from tests.flows.drawing import checked, draw, formulas, live_in, node, out, places
from tests.models.samples import BLOBS, blobs, fares, nearest, numbers_of

TRAINING = "CREATE MODEL m WITH (type = 'kmeans', clusters = 4) AS SELECT * FROM r"
LINE = {"format": 1, "type": "linear_regression", "features": ["x"], "weights": [2], "intercept": 1}


@pytest.fixture(scope="module")
def model():
    return tg.stream(blobs(500)).train("kmeans", clusters=4)


def test_k_means_finds_the_groups_and_numbers_them_by_their_centres(model):
    centres = np.array(model.parameters["centres"])
    assert centres[:, 0].tolist() == sorted(centres[:, 0])
    found = centres[np.argsort(centres[:, 1])]
    assert (np.abs(found - BLOBS[np.argsort(BLOBS[:, 1])]) < [0.1, 20]).all()


@pytest.mark.parametrize("scale", ["standard", "minmax", "none"])
def test_each_centre_is_the_mean_of_the_rows_nearest_to_it(scale):
    rows = blobs(6_000, spread=2)
    model = tg.stream(rows).train("kmeans", clusters=5, scale=scale).parameters
    points = np.array([list(row.values()) for row in rows])
    labels, distances = map(np.array, zip(*(nearest(model, x) for x in points), strict=True))
    scales = {"standard": points.std(0), "minmax": np.ptp(points, 0), "none": [1, 1]}[scale]
    assert model["scales"] == pytest.approx(scales)
    assert np.allclose(model["centres"], [points[labels == n].mean(0) for n in range(5)])
    assert model["sizes"] == np.bincount(labels).tolist()
    assert model["rms"] == pytest.approx(np.sqrt(np.square(distances).mean()), 1e-5)


@pytest.mark.parametrize("batch_rows", [1, 7])
def test_neither_batching_nor_order_changes_a_model(shell, batch_rows):
    from tidegate.api.app import App
    from tidegate.project.options import Options
    from tidegate.project.project import Project

    rows = blobs(150, spread=3)
    expected = tg.stream(rows).train("kmeans", clusters=6).parameters
    random.Random(batch_rows).shuffle(rows)
    app = App(Project(Options(inputs=[("r", rows)], batch_rows=batch_rows)))
    found = app.stream("r").train("kmeans", clusters=6).parameters
    assert numbers_of(found) == pytest.approx(numbers_of(expected), 1e-10)


def test_applying_agrees_with_a_loop_and_keeps_every_row(model):
    rows = [*blobs(50, seed=1, spread=5), {"x": None, "flow rate": 1}]
    rows += [{"x": x, "flow rate": 1} for x in (float("nan"), float("inf"), 1e200)]
    found = tg.stream(rows).apply(model).collect()
    assert found.columns == ["x", "flow rate", "cluster", "anomaly_score"]
    clusters, scores = zip(*(nearest(model.parameters, x.values()) for x in rows[:50]), strict=True)
    assert found["cluster"].to_list() == [*clusters, *[None] * 4]
    assert found["anomaly_score"].to_list() == pytest.approx([*scores, *[None] * 4])


def test_a_regression_is_least_squares_and_counts_the_rows_that_it_skips():
    rows = fares(300)
    given = [*rows, {"km": None, "minutes": 1, "fare": 1}, {"km": 1, "minutes": 1, "fare": np.inf}]
    model = tg.stream(given).train("linear_regression", "km", "minutes", target="fare")
    matrix = np.array([[x["km"], x["minutes"], 1] for x in rows])
    solution = np.linalg.lstsq(matrix, [x["fare"] for x in rows])[0]
    assert [*model.parameters["weights"], model.parameters["intercept"]] == pytest.approx(solution)
    assert (model.parameters["rows"], model.parameters["skipped"]) == (300, 2)
    found = tg.stream([{"metres": 10_000, "minutes": 20}]).apply(model, KM="metres / 1000")
    assert found.collect()["prediction"].item() == pytest.approx(31.5, abs=0.05)


def test_features_that_are_constant_true_or_false_or_far_from_zero():
    rows = [{"t": 1.7e9 + n % 2 * 100 + n % 3, "same": 0.1, "on": n % 2 == 1} for n in range(60)]
    model = tg.stream(rows).train("kmeans", clusters=2)
    assert model.parameters["centres"] == [[1.7e9 + 1, 0.1, 0], [1.7e9 + 101, 0.1, 1]]
    assert tg.stream(rows).apply(model).collect()["cluster"].to_list() == [0, 1] * 30
    single = tg.stream(rows).train("kmeans", "t", clusters=1, scale="none")
    assert tg.stream(rows[:1]).apply(single).collect()["anomaly_score"].item() == 51


@pytest.mark.parametrize(("y", "intercept", "rms"), [([1, 5], 3, 2), ([4, 4], 4, 0)])
def test_a_regression_on_what_never_varies_is_the_mean(y, intercept, rms):
    found = tg.stream([{"x": 7, "y": each} for each in y]).train("linear_regression", target="y")
    assert numbers_of(found.parameters) == [0, intercept, rms]


def test_sql_flows_and_python_share_their_files(shell, model):
    shell.write("r.jsonl", blobs(500))
    assert shell("sql", TRAINING, "--input", "r=r.jsonl").status == 0
    assert tg.Model.load(shell.folder / "m.model.json") == model
    train = node("train", "r", features=["x", "flow rate"], clusters=4, file="f/m.json")
    draw(shell, "train", r=node("file_in", url="r.jsonl"), m=train)
    assert shell("run", "train.flow.json").status == 0
    assert json.loads(shell.read("f/m.json")) == model.parameters
    assert shell("run", "train.flow.json", "--output", "m=-").rows == [model.parameters]

    model.save(shell.folder / "p.json")
    shell.write("s.jsonl", [{"a": 7, "flow rate": 3000, "cluster": "own"}])
    query = "CREATE MODEL p WITH (url = 'p.json'); SELECT * FROM p(s, x => a)"
    (typed,) = shell("sql", query, "--input", "s=s.jsonl").rows
    apply = node("apply", "s", file="p.json", features=formulas(x="a"))
    draw(shell, s=node("file_in", url="s.jsonl"), apply=apply, out=out("apply"))
    assert shell("run", "plant.flow.json").rows == [typed]
    assert (typed["cluster"], typed["cluster_1"]) == ("own", 3)


def test_a_run_that_applies_a_model_leaves_training_to_the_command(shell):
    shell.write("r.jsonl", blobs(40))
    program = f"CREATE STREAM r WITH (url = 'r.jsonl'); {TRAINING}; SELECT cluster FROM m(r)"
    shell.write("a.sql", program)
    assert "`tidegate train`" in shell("run", ".").err
    assert shell("train", ".").status == 0
    before = shell.read("m.model.json")
    shell.write("r.jsonl", blobs(50))
    assert set(shell("run", ".").column("cluster")) == {0, 1, 2, 3}
    assert shell.read("m.model.json") == before
    assert (shell("train", ".").out, json.loads(shell.read("m.model.json"))["rows"]) == ("", 50)


@pytest.mark.parametrize(
    ("rows", "said"),
    [
        ([{"x": 1}] * 9, "4 clusters need as many different rows, not 1"),
        ([{"x": None}], "no row to train on"),
        ([], "no row to train on"),
        ([{"x": 1e300}, {"x": -1e300}], "too large"),
    ],
)
def test_a_training_that_fails_leaves_the_earlier_model(shell, rows, said):
    shell.write("r.jsonl", rows)
    shell.write("m.model.json", "earlier")
    done = shell("sql", f"CREATE STREAM r (x DOUBLE) WITH (url = 'r.jsonl'); {TRAINING}")
    assert (done.status, said in done.err) == (1, True), done.err
    assert shell.read("m.model.json") == "earlier"


@pytest.mark.parametrize(
    ("statement", "said"),
    [
        ("WITH (clusters = 2) AS SELECT x FROM r", "needs a `type`"),
        ("WITH (type = 'kmean') AS SELECT x FROM r", "did you mean `kmeans`"),
        ("WITH (type = 'kmeans', cluster = 2) AS SELECT x FROM r", "did you mean `clusters`"),
        ("WITH (type = 'kmeans', clusters = 101) AS SELECT x FROM r", "from 1 to 100"),
        ("WITH (type = 'kmeans', clusters = 2) AS SELECT * FROM r", "`s` is STRING"),
        ("WITH (type = 'linear_regression') AS SELECT x FROM r", "needs a `target`"),
        ("WITH (type = 'linear_regression', target = x) AS SELECT x FROM r", "from 1 to 50"),
        ("WITH (clusters = 2)", "has no query"),
        ("; SELECT * FROM m(r, z => x)", "no parameter `z`"),
        ("; SELECT * FROM m((SELECT s FROM r))", "of m.model.json: there is no column `x`"),
        ("; SELECT * FROM m((SELECT s FROM r))", "hint: the columns are s"),
    ],
)
def test_mistakes(shell, statement, said):
    shell.write("m.model.json", [LINE])
    shell.write("a.sql", f"CREATE STREAM r (x DOUBLE, s STRING); CREATE MODEL m {statement}")
    done = shell("check", ".")
    assert (done.status, said in done.err, done.err.count("error[")) == (2, True, 1), done.err


@pytest.mark.parametrize(
    "change",
    [
        {"format": 2},
        {"type": "forest"},
        {"features": ["x", "X"]},
        {"features": ['x") AS SELECT\n']},
        {"weights": ["1; DROP"]},
        {"weights": [1, 2]},
        {"intercept": float("nan")},
        {"intercept": 10**400},
        {"type": "kmeans", "centres": [[1]], "offsets": [0], "scales": [0]},
        {"type": "kmeans", "centres": [1], "offsets": [0], "scales": [1]},
    ],
)
def test_a_damaged_model_is_a_mistake_on_its_node(tmp_path, change):
    (tmp_path / "m.json").write_text(json.dumps(LINE | change))
    result = checked(tmp_path, r=live_in(), a=node("apply", "r", file="m.json"), o=out("a"))
    assert places(result) == [("a", "bad-model", "file")]


def test_the_nodes_of_a_flow_are_checked(tmp_path):
    (tmp_path / "m.json").write_text(json.dumps(LINE))
    result = checked(
        tmp_path,
        r=live_in(),
        n=node("aggregate", "r", results=formulas(n="COUNT(*)")),
        changing=node("train", "n", features=["n"], file="a.json"),
        typo=node("train", "r", features=["valu"], file="b.json"),
        lacking=node("apply", "r", file="m.json"),
        sound=node("apply", "r", file="m.json", features=formulas(x="value")),
        o=out("lacking"),
        far=node("alarm", "sound", when="prediction > 1"),
    )
    assert places(result) == [
        ("changing", "wrong-kind", "in"),
        ("lacking", "unknown-column", ""),
        ("typo", "unknown-column", "features.0"),
    ]
    assert result["nodes"]["sound"]["columns"][-1] == {"name": "prediction", "type": "DOUBLE"}


def test_from_history_to_an_alarm_on_what_is_unusual(shell, mosquitto, cleanup):
    def publish(seconds, values):
        rows = ({"ts": at(s), "data": {"c": x}} for s, x in zip(seconds, values, strict=True))
        mosquitto.publish("kiln", list(map(json.dumps, rows)))

    source = live_in(
        mosquitto.url("kiln"), "ts TIMESTAMP, value DOUBLE", fields={"value": "data.c"}
    )
    train = node("train", "r", features=["value"], clusters=2, scale="none", file="m.json")
    draw(shell, r=source, log=out("r", "log.jsonl"), m=train)
    assert "has no history" in shell("train", ".").err
    plant = Plant(shell.folder, cleanup).start(inputs=1)
    publish(range(6), [500, 19, 21, 79, 81, 500])
    plant.wait_for("log", 6)
    plant.stop()
    assert not (shell.folder / "m.json").exists()

    scored = node("apply", "r", file="m.json")
    odd = node("alarm", "scored", when="anomaly_score > 10")
    draw(shell, r=source, m=train, scored=scored, odd=odd, tell=out("odd", "told.jsonl"))
    done = shell("train", ".", "--from", at(1), "--to", at(5))
    assert done.status == 0, done.err
    assert json.loads(shell.read("m.json"))["centres"] == [[20], [80]]
    assert not list(shell.folder.glob(".training*"))
    plant.start(inputs=1)
    publish([10, 11], [22, 50])
    plant.wait(lambda: any(each["args"]["value"] == 50 for each in plant.rows("told")))
    plant.stop()
    query = "SELECT anomaly_score FROM scored WHERE value = 22"
    assert shell("history", query).column("anomaly_score") == [2]
