"""What a row and a key cost, in processor time and in bytes. Clusters are sized by it."""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import polars as pl

import tidegate as tg
from benchmarks import tables
from benchmarks.data import fleet_file
from benchmarks.programs import DRIVERS, TIDEGATE
from benchmarks.results import Result
from benchmarks.runner import Runner
from benchmarks.usage import tree_cpu_seconds
from tests.stages.in_process import InProcess
from tidegate.engines.embedded import SORTED_DELAY, Engine, Feed
from tidegate.plan.nodes import Plan
from tidegate.plan.polars_types import INSTANT
from tidegate.runtime import engines
from tidegate.runtime.stages.job import Job
from tidegate.runtime.stages.parcels import Parcel
from tidegate.storage.snapshots import snapshot_bytes, snapshot_in

ROWS = 1_500_000
READINGS = 15
"""Of each device."""
FEW_DEVICES = 100
GROUPS = 2
PAGER = "action Paging { page(meter as String); } device Pager { action Paging; }\n"
FIGURES = {
    "embedded": "ns a row, embedded",
    "tasks": "in tasks",
    "whole": "of that, unsplit",
    "spark": "on Spark",
    "sent": "bytes sent a row",
    "state": "bytes of state a device",
    "saving": "ns a device to save and load",
}


@dataclass(frozen=True)
class Case:
    name: str
    label: str
    stream: str
    rule: str = ""


CASES = (
    Case("site", "a window for each site", "BySite"),
    Case("device", "a window for each device", "ByMeter"),
    Case("over", "`LAG` for each device", "Jumps"),
    Case("silence", "an alarm on silence", "actions", "when silent 1 min"),
    Case("threshold", "an alarm on a threshold", "actions", "when reading > 99.9"),
    Case("context", "a periodic context with a reduce", "SiteLoad"),
)


class Metered(InProcess):
    """Notes the time of the stages that one task must run, and the bytes that tasks send."""

    def __init__(self) -> None:
        super().__init__(GROUPS)
        self.unsplit, self.sent = 0.0, 0

    def work(self, piles: Sequence[list[Parcel]], to: Collection[int], tasks: int) -> list[Parcel]:
        made: list[Parcel] = []
        for number in to:
            started = time.process_time()
            made += super().work(piles, [number], tasks)
            if number >= 0 and self.job.layout.numbered[number].is_whole:
                self.unsplit += time.process_time() - started
        self.sent += sum(len(parcel.body) for parcel in made)
        return made


def run(runner: Runner) -> str:
    rows = runner.rows or ROWS
    for case in CASES:
        if runner.is_due(case.name, f"costs-{case.name}-{rows}", "spark"):
            for name, value in _measured(case, rows, runner.workspace).items():
                runner.results.put(f"costs-{case.name}-{rows}", name, Result([value]))
    lines = []
    for case in CASES:
        results = (runner.results.get(f"costs-{case.name}-{rows}", name) for name in FIGURES)
        lines.append([case.label, *(f"{r.seconds:,.0f}" if r else tables.ABSENT for r in results)])
    table = tables.table(["program", *FIGURES.values()], lines)
    return f"{rows:,} rows of JSON, from {rows // READINGS:,} devices.\n\n{table}"


def _measured(case: Case, rows: int, workspace: Path) -> dict[str, float]:
    project, data = _project(case, workspace / "runs" / f"costs-{case.name}"), workspace / "data"
    few = fleet_file(data, FEW_DEVICES, FEW_DEVICES * READINGS)
    file = fleet_file(data, devices := rows // READINGS, rows)

    def seconds(path: Path, engine: str) -> float:
        started = tree_cpu_seconds(os.getpid())
        master = f"local[{GROUPS}]" if engine == "spark" else None
        tg.load(project, engine=engine, master=master).run(case.stream, Meter=path)
        return tree_cpu_seconds(os.getpid()) - started

    def net(engine: str) -> float:
        """The first run pays for imports, and the second shows what any run costs."""
        _, empty, full = (seconds(path, engine) for path in (few, few, file))
        return (full - empty) / rows * 1e9

    clusters: list[Metered] = []
    with patch.object(engines, "spark_cluster", lambda *_: _another(clusters)):
        in_tasks = net("spark")
    *_, empty, full = clusters
    size, saving = _state(full.job, file, devices)
    return {
        "embedded": net("embedded"),
        "tasks": in_tasks,
        "whole": max(full.unsplit - empty.unsplit, 0) / rows * 1e9,
        "sent": full.sent / rows,
        "state": size / devices,
        "saving": saving / devices * 1e9,
        "spark": net("spark"),
    }


def _another(clusters: list[Metered]) -> Metered:
    clusters.append(Metered())
    return clusters[-1]


def _project(case: Case, folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(DRIVERS / "fleet", folder)
    if case.rule:
        alarm = f"alarm Trouble {{ from Meter per id {case.rule} execute Pager.page(id) }}\n"
        (folder / "alarm.tide").write_text(PAGER + alarm)
    subprocess.run([TIDEGATE, "generate", folder], check=True, stdout=sys.stderr)
    return folder


def _state(job: Job, file: Path, devices: int) -> tuple[int, float]:
    """Return the bytes that all stages keep after three readings, and the time to restore them."""
    plan = Plan({name: stage.tops[0] for name, stage in job.layout.outputs.items()})
    feeds = {scan.name: Feed(scan.name, SORTED_DELAY) for scan in job.scans}
    rows = pl.read_ndjson(file, n_rows=3 * devices)
    rows = rows.with_columns((pl.col("ts") * 1000).cast(INSTANT))
    engine, restored = Engine(plan, feeds), Engine(plan, feeds)
    for batch in rows.iter_slices(engine.batch_rows):
        engine.step({"Meter": batch})
    started = time.process_time()
    saved = snapshot_bytes(engine.snapshot())
    restored.restore(snapshot_in(saved))
    return len(saved), time.process_time() - started
