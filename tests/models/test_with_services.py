"""A model whose features come from a service, from its first day on."""

import json

import pytest

from tests.commands import at

PROGRAM = """
CREATE STREAM r (ts TIMESTAMP, kwh DOUBLE) WITH (url = '%s');
CREATE SERVICE INTERFACE Weather { now() : (celsius DOUBLE)  past(at TIMESTAMP) : (lux DOUBLE) };
CREATE STREAM asked (celsius DOUBLE VIRTUAL, lux DOUBLE VIRTUAL)
USING BINDING PATTERNS { Weather(roof).now() : (celsius)  Weather(roof).past(ts) : (lux) }
AS SELECT *, 'roof' AS roof FROM r;
CREATE STREAM known AS SELECT ts, kwh, celsius FROM asked;
CREATE MODEL m WITH (%s) AS SELECT %s FROM known;
SELECT * FROM m(known);
"""
LINE = "type = 'linear_regression', target = kwh"
SIMULATED = "sim://?instances=1&every=1 hr"
SERVICE = """
class Roof:
    def now(self):
        return 1000

    def past(self, at):
        return at.hour
"""


@pytest.mark.parametrize(
    ("settings", "answers"),
    [(LINE, ["prediction"]), ("type = 'kmeans', clusters = 2", ["cluster", "anomaly_score"])],
)
def test_a_live_program_runs_with_null_answers_until_it_is_trained(shell, settings, answers):
    shell.write("a.sql", PROGRAM % (SIMULATED, settings, "celsius, kwh"))
    assert "Not trained yet, so their answers are NULL: m.model.json" in shell("check", ".").err
    before = shell("simulate", ".", "--for", "4 hr", "--state", "kept")
    assert "m.model.json answers NULL" in before.err
    assert {row[name] for row in before.rows for name in answers} == {None}

    shell.write("roof.py", SERVICE)
    shell.write("tidegate.toml", "services.Weather.python = 'roof:Roof'")
    assert "m: a model of 4 rows, with rms" in shell("train", ".", "--state", "kept").err
    after = shell("simulate", ".", "--for", "4 hr")
    assert list(after.rows[0]) == list(before.rows[0])
    assert None not in {row[name] for row in after.rows for name in answers}
    assert "NULL" not in after.err


@pytest.mark.parametrize(("url", "features"), [("r.jsonl", "celsius, kwh"), (SIMULATED, "*")])
def test_any_other_missing_model_is_a_mistake(shell, url, features):
    shell.write("r.jsonl", [{"ts": at(0), "kwh": 1}])
    shell.write("a.sql", (PROGRAM % (url, LINE, features)).replace("ts, kwh, cel", "kwh, cel"))
    done = shell("check", ".")
    assert (done.status, "error[untrained-model]" in done.err) == (2, True), done.err


def test_a_backtest_needs_the_model(shell):
    shell.write("a.sql", PROGRAM % (SIMULATED, LINE, "celsius, kwh"))
    shell.write("a.tide", "alarm High { from m(known) when kwh > prediction }")
    assert shell("simulate", ".", "--for", "1 hr", "--state", "kept").status == 0
    assert "error[untrained-model]" in shell("backtest", ".", "--state", "kept").err


def test_history_is_trained_on_with_the_replies_of_its_time(shell):
    shell.write("a.sql", PROGRAM % (SIMULATED, LINE, "celsius, kwh"))
    then = shell("simulate", ".", "--for", "4 hr", "--state", "kept").column("celsius")
    shell.write("roof.py", SERVICE)
    shell.write("tidegate.toml", "services.Weather.python = 'roof:Roof'")
    both = (
        "CREATE MODEL both WITH (type = 'kmeans', clusters = 1) AS SELECT celsius, lux FROM asked"
    )
    shell.write("b.sql", both)
    assert shell("train", ".", "--state", "kept").status == 0
    (centre,) = json.loads(shell.read("both.model.json"))["centres"]
    assert centre == pytest.approx([sum(then) / 4, 1.5])


def test_a_virtual_feature_that_was_left_out_says_where_it_went(shell):
    program = PROGRAM % (SIMULATED, LINE, "celsius, kwh")
    shell.write("a.sql", program.replace("ts, kwh, celsius FROM asked", "* FROM asked"))
    assert "SELECT *, celsius FROM asked" in shell("check", ".").err
