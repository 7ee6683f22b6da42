"""DiaSwarm's experiment: a day's occupancy of car parks, as sensors and workers are added."""

import json
import shutil
import subprocess
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from benchmarks import plots, tables
from benchmarks.data import PARKING_READINGS, presence_file
from benchmarks.outputs import difference, keep_output
from benchmarks.process import measure
from benchmarks.programs import DRIVERS, TIDEGATE
from benchmarks.results import Result
from benchmarks.runner import START_UP_ROWS, Runner
from benchmarks.workspace import REPOSITORY
from tests.servers.spark import SparkStandalone

ROWS = 200_000 * PARKING_READINGS
DIVISORS = (20, 4, 1)
ENGINES = {"embedded": 0, "Spark, 1 worker": 1, "Spark, 2 workers": 2}
DESIGNS = {"from the readings": "OccupancyFromReadings", "factored": "OccupancyFromCounts"}
PLOT = REPOSITORY / "docs" / "diaswarm.svg"
SPARK_SETTINGS = "PYSPARK_SUBMIT_ARGS=--conf spark.executor.memory=3g pyspark-shell"


class Case(NamedTuple):
    design: str
    rows: int

    @property
    def id(self) -> str:
        return f"diaswarm-{DESIGNS[self.design]}-{self.rows}"

    @property
    def sensors(self) -> int:
        return self.rows // PARKING_READINGS


START_UP = Case(next(iter(DESIGNS)), START_UP_ROWS)


def run(runner: Runner) -> str:
    lengths = [(runner.rows or ROWS) // divisor for divisor in DIVISORS]
    cases = [Case(design, rows) for design in DESIGNS for rows in lengths]
    for engine in ENGINES:
        if due := [case for case in cases if runner.is_due("diaswarm", case.id, engine)]:
            _measure(runner, engine, [START_UP, *due])
    for case in cases:
        _compare(runner, case)
    if runner.rows is None and not runner.faults:
        PLOT.write_text(_plot(runner, cases))
    rows = [[each.design, f"{each.sensors:,}", *_cells(runner, each)] for each in cases]
    rows.append(["start-up, once", "", *_cells(runner, START_UP)[:-1], ""])
    return tables.table(["seconds", "sensors", *ENGINES, "outputs"], rows)


def _folder(runner: Runner, case: Case, engine: str) -> Path:
    return runner.workspace / "runs" / case.id / f"workers-{ENGINES[engine]}"


def _measure(runner: Runner, engine: str, cases: Sequence[Case]) -> None:
    """The first case starts the session, which the others share."""
    folder, session = runner.workspace / "runs" / "diaswarm", Result()
    for each in (folder, *(_folder(runner, case, engine) for case in cases)):
        shutil.rmtree(each, ignore_errors=True)
    project = shutil.copytree(DRIVERS / "occupancy", folder / "project")
    subprocess.run([TIDEGATE, "generate", project], check=True, stdout=sys.stderr)
    jobs = [
        {
            "contexts": ["ParkingAvailability", DESIGNS[case.design]],
            "input": str(presence_file(runner.workspace / "data", case.rows, shuffled=False)),
            "folder": str(_folder(runner, case, engine)),
        }
        for case in cases
    ]
    with runner.measuring("diaswarm", engine, session), ExitStack() as running:
        workers, order = ENGINES[engine], folder / "order.json"
        master = workers and running.enter_context(SparkStandalone(folder, workers)).url
        order.write_text(json.dumps({"project": str(project), "master": master, "jobs": jobs}))
        driver = ["env", SPARK_SETTINGS, sys.executable, DRIVERS / "diaswarm.py", order]
        measure(driver, folder / "log.txt")
        for case in cases:
            own = _folder(runner, case, engine)
            for name in ("counts", "occupancy"):
                keep_output(own / name, own / f"{name}.parquet")
            runner.results.put(case.id, engine, Result([float((own / "seconds").read_text())]))


def _compare(runner: Runner, case: Case) -> None:
    """Every engine and both designs must give what the embedded one gives from the readings."""
    first, embedded = Case(START_UP.design, case.rows), next(iter(ENGINES))
    for engine in ENGINES if runner.results.get(first.id, embedded) else ():
        if result := runner.results.get(case.id, engine):
            result.compared, result.fault = True, None
            for name in ("counts.parquet", "occupancy.parquet"):
                expected = _folder(runner, first, embedded) / name
                if found := difference(expected, _folder(runner, case, engine) / name):
                    runner.fail(case.id, engine, result, found)
            runner.results.put(case.id, engine, result)


def _cells(runner: Runner, case: Case) -> list[str]:
    results = [runner.results.get(case.id, engine) for engine in ENGINES]
    verdict = "equal" if all(each and each.compared for each in results) else tables.ABSENT
    if any(each and each.fault for each in results):
        verdict = "**differ**"
    return [*(tables.number(each and each.seconds) for each in results), verdict]


def _plot(runner: Runner, cases: Sequence[Case]) -> str:
    def line(design: str, engine: str) -> plots.Points:
        own = ((case, runner.results.get(case.id, engine)) for case in cases)
        return [
            (case.sensors, each.seconds) for case, each in own if each and case.design == design
        ]

    panels = {design: {engine: line(design, engine) for engine in ENGINES} for design in DESIGNS}
    return plots.chart(panels, "sensors", "seconds, without start-up")
