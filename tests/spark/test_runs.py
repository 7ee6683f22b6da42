"""What only real Spark can show: native steps, their second tries, and what reaches the workers."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest

import tidegate as tg
from tests.commands import at, spawned
from tests.history.plant import RULES, reading, wandering
from tests.history.test_queries import journalled
from tests.servers.process import until
from tidegate.connectors.messages import Messages
from tidegate.runtime.stages import file_splits, optimism

ROWS = [{"ts": at(7 * n), "id": f"s{n % 5}", "v": n % 4 + 1} for n in range(60)]
WINDOWS = """SELECT id, window_end, SUM(12 / v) AS s FROM TUMBLE(r, ts, INTERVAL '1' MINUTE)
             GROUP BY id, window_start, window_end"""
FUNCTIONS = """import tidegate as tg

@tg.function
def process(v: int) -> int:
    import helper
    return helper.pid()
"""
ALARM = "alarm High { from w as x per x.id when x.s > 10 }"


@pytest.fixture
def tries(spark, monkeypatch):
    """The kinds of step that were native, in each try."""
    found, compute = [], optimism.Batch.compute

    def noted(batch, placement, queried):
        found.append({type(node).__name__ for node in placement.native})
        compute(batch, placement, queried)

    monkeypatch.setattr(optimism.Batch, "compute", noted)
    monkeypatch.setattr(file_splits, "LEAST_SPLIT_BYTES", 200)
    return found


def both(shell, *call):
    embedded, found = (shell(*call, f"--engine={engine}") for engine in ("embedded", "spark"))
    assert found.rows == embedded.rows
    assert account(found) == account(embedded)
    return found


def account(done):
    return [line for line in done.err.splitlines() if not re.search(r"\d s\.?$", line)]


def test_a_window_under_an_alarm_is_native_and_a_worker_writes_it(shell, tries):
    shell.write("r.jsonl", ROWS)
    shell.write("a.sql", f"CREATE STREAM w AS {WINDOWS}")
    shell.write("a.tide", ALARM)
    call = "run", ".", "--input=r=r.jsonl", "--output=alarms=-", "--output=w=w.parquet"
    assert len(both(shell, *call).rows) > 5
    assert pl.read_parquet(shell.folder / "w.parquet").equals(
        tg.sql(WINDOWS, r=shell.folder / "r.jsonl")
    )
    assert ["Aggregate" in native for native in tries] == [True]


@pytest.mark.parametrize(
    ("last", "said"), [({"v": 0}, "r.jsonl:61: division by zero"), ({"ts": at(0)}, "(1 late)")]
)
def test_a_row_that_spark_cannot_account_for_has_its_step_hosted(shell, tries, last, said):
    shell.write("r.jsonl", [*ROWS, ROWS[-1] | last])
    declared = "CREATE STREAM r (ts TIMESTAMP, id STRING, v INT, WATERMARK FOR ts AS ts);"
    assert said in both(shell, "sql", declared + WINDOWS, "--input=r=r.jsonl").err
    assert ["Aggregate" in native for native in tries] == [True, False]


def test_a_projects_python_runs_on_the_workers(shell, tries):
    shell.write("r.jsonl", ROWS)
    shell.write("helper.py", "import os\n\ndef pid():\n    return os.getpid()\n")
    shell.write("functions.py", FUNCTIONS)
    shell.write("a.sql", "SELECT DISTINCT process(v) AS pid FROM r")
    call = "run", ".", "--input=r=r.jsonl"
    assert set(shell(*call, "--engine=spark").column("pid")).isdisjoint(shell(*call).column("pid"))


def test_a_frame_and_a_local_function_from_python(spark):
    factor = 3

    @tg.function
    def scaled(v: int) -> int:
        return v * factor

    query, rows = "SELECT id, SUM(scaled(v)) AS s FROM r GROUP BY id", pl.DataFrame(ROWS)
    assert tg.sql(query, r=rows, engine="spark").equals(tg.sql(query, r=rows))


def test_history_and_a_backtest(shell, spark):
    shell.write("a.tide", RULES)
    shell.write("tidegate.toml", "inputs.Temperature.url = 'mqtt://127.0.0.1/t'")
    journalled(
        shell, "Temperature", Messages([json.dumps(row).encode() for row in wandering(2, 90)])
    )
    query = "SELECT machine, COUNT(*) AS n, MAX(value) AS most FROM Temperature GROUP BY machine"
    assert both(shell, "history", query).column("n") == [90, 90]
    assert len(both(shell, "backtest", ".", "--set=limit=89", "-o", "actions=-").rows) > 3


def test_a_live_run_on_mqtt_commands_a_device_and_obeys_the_stop_switch(tmp_path, spark, mosquitto):
    (tmp_path / "a.tide").write_text(RULES)
    settings = f"inputs.Temperature.url = '{mosquitto.url('t')}'"
    (tmp_path / "tidegate.toml").write_text(settings)
    sent = []
    app = tg.load(
        tmp_path,
        engine="spark",
        actions={"Fan.Start": lambda **given: sent.append(given), "Fan.Stop": print},
    )
    with ThreadPoolExecutor() as pool:
        running = pool.submit(app.run, "rejected")

        def wait(condition):
            until(lambda: running.done() or condition(), 300)

        try:
            wait(lambda: (health := app.health()) and health.running and health.inputs[0].connected)
            mosquitto.publish("t", ["{", *(json.dumps(reading(minute, 95)) for minute in range(4))])
            wait(lambda: app.report.actions.get("sent"))
            assert spawned("stop-all", cwd=tmp_path).status == 0
            mosquitto.publish("t", [json.dumps(reading(9, 20))])
            wait(lambda: app.report.actions.get("suppressed"))
        finally:
            app.stop()
    assert running.result()["rejected"]["raw"].to_list() == ["{"]
    assert (len(sent), app.report.alarms) == (1, {"raised": 1, "cleared": 1})
