"""An action for every row of a file: recorded, and delivered to Mosquitto at QoS 1."""

from pathlib import Path

import polars as pl

from benchmarks import tables
from benchmarks.process import Command, measure
from benchmarks.programs import TIDEGATE
from benchmarks.results import Result
from benchmarks.runner import Runner
from tests.servers.mosquitto import ROOMY, Mosquitto

ROWS = 1_000_000
TARGETS = 1000
REPEATS = 2

DESIGN = """
stream Reading { ts : Timestamp  machine : String  value : Float }
action Cooling { Start(speed as Float); }
device Fan { action Cooling; }
policy Cool { from Reading as r when r.value > 0 execute Fan[id = r.machine].Start(r.value) }
"""


def run(runner: Runner) -> str:
    rows, folder = runner.rows or ROWS, runner.workspace / "runs" / "actions"
    project = _project(folder, rows)
    command: Command = [TIDEGATE, "run", project, "--input", f"Reading={folder / 'rows.parquet'}"]
    lines = []
    with Mosquitto(folder, *ROOMY) as broker:
        binding = f'url = "{broker.url("fans/{id}")}"\npayload = {{ rpm = "{{speed}}" }}\n'
        (project / "tidegate.toml").write_text(f"[actions.Fan]\n{binding}")
        output = ("--output", f"actions={folder / 'actions.parquet'}")
        for status, flags in ("dry-run", ()), ("sent", ("--actuate",)):
            case = f"actions-{status}-{rows}"
            if runner.wants(case) and not runner.is_done(case, "tidegate"):
                result = _measure(runner, case, [*command, *output, *flags], folder)
                if result.samples and (count := _counted(folder, status)) != rows:
                    runner.fail(case, "tidegate", result, f"only {count} actions were {status}")
                runner.results.put(case, "tidegate", result)
            if (done := runner.results.get(case, "tidegate")) and not done.fault:
                figures = done.seconds, rows / done.seconds, done.peak_bytes / 1e6
                lines.append([f"`{status}`", *map(tables.number, figures)])
    table = tables.table(["status", "seconds", "actions a second", "peak MB"], lines)
    return f"{rows:,} actions to {TARGETS:,} targets, with `actions` written to Parquet.\n\n{table}"


def _counted(folder: Path, status: str) -> int:
    return int((pl.read_parquet(folder / "actions.parquet")["status"] == status).sum())


def _project(folder: Path, rows: int) -> Path:
    project, number = folder / "project", pl.int_range(rows)
    project.mkdir(parents=True, exist_ok=True)
    (project / "fans.tide").write_text(DESIGN)
    pl.select(
        ts=pl.datetime(2024, 1, 1, time_zone="UTC") + pl.duration(milliseconds=number),
        machine=pl.format("m{}", number % TARGETS),
        value=(number % 97 + 1) / 4,
    ).write_parquet(folder / "rows.parquet")
    return project


def _measure(runner: Runner, case: str, command: Command, folder: Path) -> Result:
    result = Result()
    with runner.measuring(case, "tidegate", result):
        for _ in range(REPEATS):
            usage = measure(command, folder / "run.txt")
            result.samples.append(usage.seconds)
            result.peak_bytes = max(result.peak_bytes, usage.peak_bytes)
    return result
