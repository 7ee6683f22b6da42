"""Each SQL feature beside Flink, with few keys and with many."""

import tomllib
from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks import programs, tables
from benchmarks.data import sensor_file
from benchmarks.queries import Input, Query
from benchmarks.runner import START_UP_ROWS, Job, Runner

ROWS = 2_000_000
FEW_KEYS = 100
LEAST_TIMES_FLINK = 3


@dataclass(frozen=True)
class Feature:
    name: str
    query: Query
    note: str | None

    def tiny_program(self, folder: Path) -> str:
        return self.query.tidegate_program(self.job(FEW_KEYS, ROWS).files(folder, START_UP_ROWS))

    def job(self, keys: int, rows: int) -> Job:
        inputs = self.query.inputs
        streams = sum(not declared.is_table for declared in inputs.values())

        def files(folder: Path, rows: int) -> dict[str, Path]:
            present = min(keys, rows // 2)
            return {name: sensor_file(folder, name, present, rows // streams) for name in inputs}

        entrants = (
            programs.flink(self.query, parallelism=2),
            replace(programs.flink(self.query, parallelism=1), by_default=False),
            programs.tidegate(self.query),
        )
        return Job(f"{self.name}-{keys}", self.query, rows, files, entrants)


def _load() -> dict[str, Feature]:
    listed = tomllib.loads((Path(__file__).parent.parent / "features.toml").read_text())
    features = {}
    for name, fields in listed["features"].items():
        inputs = {read: Input(**listed["inputs"][read]) for read in fields.pop("inputs")}
        note = fields.pop("note", None)
        features[name] = Feature(name, Query(inputs, **fields), note)
    return features


FEATURES = _load()


def run(runner: Runner) -> str:
    rows = runner.rows or ROWS
    lines = []
    for feature in FEATURES.values():
        for keys in (FEW_KEYS, rows // 2):
            job = feature.job(keys, rows)
            runner.run(job)
            if cells := _cells(runner, job):
                lines.append([feature.name, f"{keys:,}", *cells])
    header = [
        *("feature", "keys", "Tidegate s", "without start-up", "MB"),
        *("Flink s", "without start-up", "MB", "parallelism"),
        *("times Flink's speed, without start-up", f"at least {LEAST_TIMES_FLINK}"),
    ]
    notes = [f"- {name}: {feature.note}" for name, feature in FEATURES.items() if feature.note]
    return "\n\n".join([f"{rows:,} rows.", tables.table(header, lines), "\n".join(notes)])


def _cells(runner: Runner, job: Job) -> list[str]:
    ours = runner.results.get(job.id, "tidegate")
    tried = {
        parallelism: result
        for parallelism in "12"
        if (result := runner.results.get(job.id, f"flink-{parallelism}"))
    }
    if not ours and not tried:
        return []
    best = min(tried, key=lambda name: tried[name].net_seconds or 0, default=tables.ABSENT)
    flink = tried.get(best)
    speed = tables.ratio(flink and flink.net_seconds, ours and ours.net_seconds)
    runner.scores.at_least(LEAST_TIMES_FLINK, "times Flink's speed, without start-up", speed)
    return [
        *(*tables.usage_cells(ours), *tables.usage_cells(flink), best, tables.number(speed)),
        tables.checked_verdict(ours, speed and speed >= LEAST_TIMES_FLINK),
    ]
