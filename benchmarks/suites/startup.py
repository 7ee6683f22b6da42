"""How long each command takes on a small input, beside importing Polars."""

import shutil
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchmarks import tables
from benchmarks.process import measure
from benchmarks.programs import TIDEGATE
from benchmarks.results import Result
from benchmarks.runner import Runner
from benchmarks.suites.features import FEATURES
from benchmarks.workspace import emptied
from tests.server.serving import Served
from tests.servers.process import until

REPEATS, REPEATS_WITH_NO_TARGET = 15, 3
IMPORT_POLARS = [sys.executable, "-c", "import polars"]
COUNT = "SELECT COUNT(*) FROM Thermometer"
SIMULATE = ("simulate", "starter", "--profile", "sim", "--for", "10 min")


class Case(NamedTuple):
    label: str
    seconds: Callable[[Path], float]
    most: int | None = None


def _command(*arguments: str) -> Callable[[Path], float]:
    return partial(_seconds, arguments)


def _seconds(arguments: tuple[str, ...], folder: Path) -> float:
    return measure([TIDEGATE, *arguments], folder / "log.txt").seconds


def _until_healthy(folder: Path) -> float:
    started = time.perf_counter()
    with Served(folder / "starter") as served:
        until(lambda: served.client.get("/health").is_success)
        return time.perf_counter() - started


CASES = {
    "help": Case("`tidegate --help`", _command("--help"), 1),
    "check": Case("`check` of a small project", _command("check", "small"), 2),
    "check-design": Case("`check` of the starter project", _command("check", "starter"), 2),
    "init": Case("`init`", _command("init", "new")),
    "explain": Case("`explain`", _command("explain", "starter")),
    "export": Case("`export`", _command("export", "small", "--to", "spark", "--out", "job")),
    "preview": Case("`preview`", _command("preview", "starter/readings.csv")),
    "sql": Case("`sql`", _command("sql", COUNT, "--input", "Thermometer=starter/readings.csv")),
    "run": Case("`run`", _command("run", "starter")),
    "test": Case("`test`, of two cases", _command("test", "starter")),
    "simulate": Case("`simulate`, for 10 minutes", _command(*SIMULATE)),
    "backtest": Case("`backtest`", _command("backtest", "starter", "--state", "state")),
    "history": Case("`history`", _command("history", COUNT, "--state", "state")),
    "why": Case("`why`", _command("why", "Overheat/press", "--state", "state")),
    "ack": Case("`ack`", _command("ack", "Overheat", "press", "--state", "state")),
    "holds": Case("`holds`", _command("holds", "--state", "state")),
    "serve": Case("`serve`, until it is healthy", _until_healthy),
}


def run(runner: Runner) -> str:
    projects, rows = _projects(runner.workspace), []
    for name, case in CASES.items():
        if result := runner.measured(name, name, partial(_measure, case, projects)):
            polars = median(result.baseline)
            times = result.seconds / polars
            figures = map(tables.number, (result.seconds * 1e3, polars * 1e3, times))
            if case.most:
                runner.scores.at_most(case.most, f"{case.label}, times `import polars`", times)
            target = case.most and [f"at most {case.most}", tables.verdict(times <= case.most)]
            rows.append([case.label, *figures, *(target or ["", ""])])
    return tables.table(["command", "ms", "`import polars`, ms", "ratio", "target", ""], rows)


def _projects(workspace: Path) -> Path:
    """Return a folder with `small`, `starter`, and a `state` in which an alarm is raised."""
    folder = emptied(workspace / "runs" / "startup")
    join = FEATURES["temporal-join"].tiny_program(workspace / "data")
    per_minute = f"CREATE STREAM per_minute AS {FEATURES['tumble'].query.sql};"
    sink = "CREATE SINK kept FROM per_minute WITH (url = 'minutes.jsonl');"
    (emptied(folder / "small") / "main.sql").write_text(join + per_minute + sink)
    _seconds(("init", "starter"), folder)
    _seconds((*SIMULATE, "--set", "limit=0.0", "--state", "state"), folder)
    return folder


def _measure(case: Case, projects: Path) -> Result:
    """Each turn has a fresh copy, since some commands change it."""
    result = Result()
    for _ in range(REPEATS if case.most else REPEATS_WITH_NO_TARGET):
        folder = emptied(projects.with_name("startup-turn"))
        shutil.copytree(projects, folder, dirs_exist_ok=True)
        result.baseline.append(measure(IMPORT_POLARS, folder / "log.txt").seconds)
        result.samples.append(case.seconds(folder))
    return result
