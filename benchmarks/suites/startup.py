"""How long the command line takes to answer, beside importing Polars."""

import sys
from pathlib import Path
from statistics import median

from benchmarks import tables
from benchmarks.process import Command, measure
from benchmarks.programs import TIDEGATE
from benchmarks.results import Result
from benchmarks.runner import Runner
from benchmarks.suites.features import FEATURES

REPEATS = 15
IMPORT_POLARS = [sys.executable, "-c", "import polars"]


def run(runner: Runner) -> str:
    project = _small_project(runner.workspace)
    cases = {
        "help": ("`tidegate --help`", [TIDEGATE, "--help"], 1),
        "check": ("`tidegate check` of a small project", [TIDEGATE, "check", project], 2),
    }
    rows = []
    for case, (label, command, most) in cases.items():
        if runner.wants(case) and not runner.is_done(case, "tidegate"):
            runner.results.put(case, "tidegate", _measure(runner, case, command))
        if result := runner.results.get(case, "tidegate"):
            polars = median(result.baseline)
            times = result.seconds / polars
            figures = map(tables.number, (result.seconds * 1e3, polars * 1e3, times))
            rows.append([label, *figures, f"at most {most}", tables.verdict(times <= most)])
    return tables.table(["command", "ms", "`import polars`, ms", "ratio", "target", ""], rows)


def _small_project(workspace: Path) -> Path:
    join = FEATURES["temporal-join"].tiny_program(workspace / "data")
    project = workspace / "runs" / "startup"
    project.mkdir(parents=True, exist_ok=True)
    per_minute = f"CREATE STREAM per_minute AS {FEATURES['tumble'].query.sql};"
    (project / "main.sql").write_text(join + per_minute)
    return project


def _measure(runner: Runner, case: str, command: Command) -> Result:
    log = runner.workspace / "runs" / f"{case}.txt"
    result = Result()
    with runner.measuring(case, "tidegate", result):
        for _ in range(REPEATS):
            result.baseline.append(measure(IMPORT_POLARS, log).seconds)
            result.samples.append(measure(command, log).seconds)
    return result
