"""Many alarms on one stream, one alarm on many keys, and the cost of a small round."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import mean, median
from time import perf_counter

import numpy as np
import polars as pl

import tidegate as tg
from benchmarks import tables
from benchmarks.data import sensor_file, sensor_frame
from benchmarks.process import measure
from benchmarks.programs import TIDEGATE
from benchmarks.results import Result
from benchmarks.runner import Runner
from tidegate.engines.embedded import Engine, Feed
from tidegate.optimizer import optimize
from tidegate.plan.nodes import Plan

ROWS = 1_000_000
FEW_KEYS = 100
REPEATS = 3
ROUNDS = 1_000
MOST_SLOWDOWN = 2

DESIGN = """
stream readings {
  ts : Timestamp  sensor : String  reading : Float  status : String  meter : Integer
}
action Note { sensor : String  reading : Float }
device Logger { action Note; }
"""
NOTE = "execute Logger[id = sensor].Note(sensor, reading)"
SHAPES = (
    "alarm R{n} {{ from readings per sensor when reading > 99.{n:02} {note} }}",
    "alarm R{n} {{ from readings per sensor when reading > 99.{n:02} until reading < 50 }}",
    "alarm R{n} {{ from readings per sensor when reading < 2.{n:02} for 15 s {note} }}",
    "alarm R{n} {{ from readings per sensor when status = 'fault' AND meter = {n} }}",
    "alarm R{n} {{ from readings per status when abs(reading - 50) > 49.9{n:02} }}",
    "alarm R{n} {{ from readings when sensor = 's{n}' AND reading * 1.8 + 32 > 210 }}",
    "alarm R{n} {{ from readings per sensor when silent {n} min }}",
    "alarm R{n} {{ from readings per sensor when reading / (meter + 1) > 9{n} {note} }}",
    "policy R{n} {{ from readings when reading BETWEEN {n} AND {n}.05 {note} }}",
    "policy R{n} {{ from readings per sensor when reading > 99.{n:02} cooldown 1 min {note} }}",
)


@dataclass(frozen=True)
class Replay:
    """Alarms on a file, one for each limit, raised while `reading` is above it."""

    name: str
    limits: Sequence[float]
    keys: int
    rows: int

    @property
    def rules(self) -> list[str]:
        return [
            f"alarm R{number} {{ from readings per sensor when reading > {limit} }}"
            for number, limit in enumerate(self.limits)
        ]

    def raises(self) -> int:
        """Count, for each row, the limits that it passed and that its key's last row had not."""
        rows = sensor_frame("readings", self.keys, self.rows)
        passed = pl.Series(np.searchsorted(self.limits, rows["reading"].to_numpy()))
        newly = pl.col("passed") - pl.col("passed").shift(fill_value=0).over("sensor")
        return int(rows.with_columns(passed=passed).select(newly.clip(0).sum()).item())


def mixed_rules(count: int) -> list[str]:
    return [SHAPES[n % len(SHAPES)].format(n=n, note=NOTE) for n in range(count)]


def run(runner: Runner) -> str:
    rows = runner.rows or ROWS
    limits = [round(99.9 + number / 10_000, 4) for number in range(1_000)]
    replays = [
        Replay("one-alarm", [90.0], FEW_KEYS, 3 * rows),
        Replay("many-keys", [90.0], rows, 3 * rows),
        Replay("many-alarms", limits, FEW_KEYS, rows),
    ]
    header = ["alarms", "keys", "rows", "seconds", "without `check`", "peak MB", "`check`, seconds"]
    on_files = [cells for each in replays if (cells := _replay(runner, each))]
    parts = [
        tables.table([*header, "raises, as counted by Polars"], on_files),
        tables.table(
            ["rules", "idle keys", "rows a round", "mean ms", "target", ""], _rounds(runner)
        ),
    ]
    return "\n\n".join(parts)


def _project(runner: Runner, name: str, rules: Sequence[str]) -> Path:
    folder = runner.workspace / "runs" / f"rules-{name}"
    folder.mkdir(parents=True, exist_ok=True)
    (program := folder / "rules.tide").write_text("\n".join([DESIGN, *rules]))
    return program


def _replay(runner: Runner, replay: Replay) -> list[str] | None:
    case = f"rules-{replay.name}-{replay.rows}"
    if runner.wants(replay.name) and not runner.is_done(case, "tidegate"):
        runner.results.put(case, "tidegate", _measure(runner, case, replay))
    if (result := runner.results.get(case, "tidegate")) is None:
        return None
    sizes = (f"{size:,}" for size in (len(replay.limits), replay.keys, replay.rows))
    check = tables.number(median(result.baseline))
    return [*sizes, *tables.usage_cells(result), check, "**differ**" if result.fault else "equal"]


def _measure(runner: Runner, case: str, replay: Replay) -> Result:
    program, result = _project(runner, replay.name, replay.rules), Result(compared=True)
    log, output = program.with_name("log.txt"), program.with_name("alarms.parquet")
    source = sensor_file(runner.workspace / "data", "readings", replay.keys, replay.rows)
    ends = ["--input", f"readings={source}", "--output", f"alarms={output}"]
    with runner.measuring(case, "tidegate", result):
        for _ in range(REPEATS):
            output.unlink(missing_ok=True)
            result.baseline.append(measure([TIDEGATE, "check", program], log).seconds)
            usage = measure([TIDEGATE, "run", program, *ends], log)
            result.samples.append(usage.seconds)
            result.peak_bytes = max(result.peak_bytes, usage.peak_bytes)
    if result.fault:
        return result
    raised = (pl.read_parquet(output)["state"] == "raised").sum()
    if raised != (expected := replay.raises()):
        runner.fail(case, "tidegate", result, f"{raised:,} raises, not {expected:,}")
    return result


def _rounds(runner: Runner) -> Iterator[list[str]]:
    """Time the engine alone, from a round's rows to its alarms and addressed requests."""
    mixed = mixed_rules(100)
    cases = [
        ("one-rule", mixed[:1], 0, 1, 0.5),
        ("idle-keys", mixed[:1], runner.rows or ROWS, 1, None),
        ("mixed-rules", mixed, 0, 1, 2.0),
        ("mixed-rules", mixed, 0, 20, 2.0),
    ]
    few = None
    for name, rules, idle, size, most in cases:
        case = f"rules-{name}-{idle}-{size}"
        if runner.wants(name) and not runner.is_done(case, "engine"):
            seconds = _timed_rounds(_project(runner, name, rules), idle, size)
            runner.results.put(case, "engine", Result(seconds))
        if result := runner.results.get(case, "engine"):
            ms = mean(result.samples) * 1e3
            few = ms if name == "one-rule" else few
            target = most or MOST_SLOWDOWN * (few or 0)
            verdict = [tables.number(target), tables.verdict(ms <= target)] if target else ["", ""]
            yield [str(len(rules)), f"{idle:,}", str(size), tables.number(ms), *verdict]


def _timed_rounds(program: Path, idle: int, size: int) -> list[float]:
    catalog = tg.load(program).catalog
    assert catalog.requests is not None
    plan = optimize(Plan({"alarms": catalog.stream("alarms"), "requests": catalog.requests}))
    engine = Engine(plan, {name: Feed(name) for name in ("readings", "acknowledgements")})
    rows = sensor_frame("readings", FEW_KEYS, ROUNDS * size).with_columns(
        (pl.col("ts") * 1_000).cast(pl.Datetime("us", "UTC"))
    )
    # Their alarms are raised, so that no idle key can be forgotten.
    resting = rows[np.zeros(idle, np.int64)].with_columns(
        sensor="idle" + pl.int_range(pl.len()).cast(pl.String), reading=100.0
    )
    for batch in resting.iter_slices(engine.batch_rows) if idle else ():
        engine.step({"readings": batch})
    seconds = []
    for batch in rows.iter_slices(size):
        started = perf_counter()
        engine.step({"readings": batch})
        seconds.append(perf_counter() - started)
    return seconds
