"""One job through each interface, and the other commands that take much data."""

import json
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.hard.formats import PLAIN, WIDE, declaration
from benchmarks.hard.inputs import COLUMNS, SENSORS, parquet_file, readings
from benchmarks.hard.trials import OURS, RESULT, Case, Trial
from benchmarks.process import Command
from benchmarks.programs import DRIVERS, TIDEGATE, chain_of_nodes

QUERIES = 100
SIMULATING = "`simulate` of that design"
MEANS = """
SELECT sensor, window_start, AVG(reading) AS mean
FROM TUMBLE(r, ts, INTERVAL '1' MINUTE) WHERE {} GROUP BY sensor, window_start"""
_MEANS_IN_A_BATCH = """
SELECT sensor, time_bucket(INTERVAL 1 MINUTE, ts) AS window_start, AVG(reading) AS mean
FROM '{}' GROUP BY sensor, window_start"""
_DESIGN = """
stream r { ts : Timestamp  sensor : String  reading : Float  status : String  meter : Integer }
action Note { reading : Float }
device Logger { action Note; }
alarm Hot { from r per sensor when reading > 90 execute Logger[id = sensor].Note(reading) }
"""
_RAISES = """
SELECT sensor, ts FROM '{}'
QUALIFY reading > 90 AND LAG(reading, 1, 0) OVER (PARTITION BY sensor ORDER BY ts) <= 90"""
_RAISED = f"SELECT key AS sensor, time AS ts FROM '{RESULT}' WHERE state = 'raised'"
_TOTALS = "SELECT sensor, COUNT(*) AS n, SUM(reading) AS total FROM {} GROUP BY sensor"


def _means(command: Callable[[Path, Path], Command], data: Path, folder: Path, rows: int) -> Trial:
    commands = {OURS: command(PLAIN.url(data, rows), folder)}
    return Trial(commands, _MEANS_IN_A_BATCH.format(parquet_file(data, rows)))


def _sql(url: Path, _: Path) -> Command:
    return [TIDEGATE, "sql", MEANS.format("true"), "--input", f"r={url}", "--output", RESULT]


def _flow(url: Path, folder: Path) -> Command:
    pairs = (each.split() for each in f"ts TIMESTAMP, {COLUMNS}".split(","))
    columns = [{"name": name, "type": type_} for name, type_ in pairs]
    mean = {"name": "mean", "value": "AVG(reading)"}
    chain = {
        "r": ("file_in", {"url": str(url), "columns": columns}),
        "minutes": ("window", {"size": "1 min"}),
        "means": ("aggregate", {"by": ["sensor"], "results": [mean]}),
        "shown": ("select", {"columns": ["sensor", "window_start", "mean"]}),
        "result": ("file_out", {"url": RESULT}),
    }
    (folder / "means.flow.json").write_text(chain_of_nodes(chain))
    return [TIDEGATE, "run", "means.flow.json"]


def _python(form: str, url: Path, _: Path) -> Command:
    return [sys.executable, DRIVERS / "tidegate_rows.py", form, url, MEANS.format("true"), RESULT]


def _many_queries(data: Path, folder: Path, rows: int) -> Trial:
    sinks = (
        f"CREATE SINK s{n} WITH (url = 'parts/{n}.parquet') AS "
        + MEANS.format(f"substring(sensor, 2)::INT % {QUERIES} = {n}")
        for n in range(QUERIES)
    )
    (folder / "many.sql").write_text(declaration(PLAIN.url(data, rows)) + ";\n".join(sinks))
    expected = _MEANS_IN_A_BATCH.format(parquet_file(data, rows))
    return Trial({OURS: [TIDEGATE, "run", "many.sql"]}, expected, "FROM 'parts/*.parquet'")


def _alarm(verb: str, data: Path, folder: Path, rows: int) -> Trial:
    (folder / "hot.tide").write_text(_DESIGN)
    flags = "--input", f"r={PLAIN.url(data, rows)}", "--output", f"alarms={RESULT}"
    expected = _RAISES.format(parquet_file(data, rows))
    return Trial({OURS: [TIDEGATE, verb, "hot.tide", *flags]}, expected, _RAISED)


def _past(_: Path, folder: Path, rows: int) -> Trial:
    (folder / "hot.tide").write_text(_DESIGN)
    simulate: Command = [
        *(TIDEGATE, "simulate", "hot.tide", "--instances", str(SENSORS), "--state", "state"),
        *("--for", f"{10 * rows // SENSORS} s", "--output", "r=sent.parquet"),
    ]
    query: Command = [
        TIDEGATE,
        "history",
        _TOTALS.format("r"),
        "--state",
        "state",
        "--output",
        RESULT,
    ]
    return Trial({SIMULATING: simulate, OURS: query}, _TOTALS.format("'sent.parquet'"))


def _train(data: Path, folder: Path, rows: int) -> Trial:
    model = "CREATE MODEL m WITH (type = 'linear_regression', target = reading) AS "
    program = declaration(PLAIN.url(data, rows)) + model + "SELECT meter, reading FROM r"
    (folder / "model.sql").write_text(program)
    return Trial(
        {OURS: [TIDEGATE, "train", "model.sql"]},
        f"SELECT regr_slope(reading, meter) AS slope FROM '{parquet_file(data, rows)}'",
        "SELECT weights[1] AS slope FROM 'm.model.json'",
    )


def _test(_: Path, folder: Path, rows: int) -> Trial:
    (folder / "hot.tide").write_text(_DESIGN)
    given = ",\n".join(_inline(row) for row in readings(rows).iter_rows(named=True))
    case = f'[[case]]\nname = "many"\n[[case.step]]\ngiven.r = [{given}]\nwait = "1 min"\n'
    (folder / "hot.test.toml").write_text(case + "expect.rejected = []\n")
    return Trial({OURS: [TIDEGATE, "test", "."]})


def _inline(row: dict[str, object]) -> str:
    return "{" + ", ".join(f"{name} = {json.dumps(value)}" for name, value in row.items()) + "}"


def _preview(data: Path, _: Path, rows: int) -> Trial:
    return Trial({OURS: [TIDEGATE, "preview", WIDE.url(data, rows)]})


def cases(rows: int) -> dict[str, Case]:
    return {
        "`sql`, with inferred columns": Case("sql", rows, partial(_means, _sql)),
        "`run`, a flow": Case("flow", rows, partial(_means, _flow)),
        "`tg.sql`, a frame": Case("frame", rows, partial(_means, partial(_python, "frame"))),
        "`tg.sql`, dicts": Case("dicts", rows, partial(_means, partial(_python, "dicts"))),
        f"`run`, as {QUERIES} queries": Case("queries", rows, _many_queries),
        "`run`, a design with an alarm": Case("design", rows, partial(_alarm, "run")),
        "`backtest` of that design": Case("backtest", rows, partial(_alarm, "backtest")),
        "`history` of what that kept": Case("history", rows // 2, _past),
        "`train`, a regression": Case("train", rows, _train),
        "`test`, one case": Case("test", rows // 100, _test),
        "`preview`, 200 columns": Case("preview", rows // WIDE.shorter, _preview),
    }
