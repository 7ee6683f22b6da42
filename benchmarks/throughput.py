"""Readings go from a broker through a program and back, as fast as the program can take them."""

import io
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import astuple, dataclass
from functools import cached_property
from pathlib import Path
from statistics import median
from typing import Protocol, TypeVar

import polars as pl

from benchmarks import tables
from benchmarks.process import Command, ProgramError, running
from benchmarks.results import Result
from benchmarks.runner import Runner
from benchmarks.usage import cpu_seconds, resident_bytes
from benchmarks.workspace import emptied

LIMIT = 90
"""Every program passes on the `n`, `sensor` and `value` of each reading that is above it."""
PROBE = b'{"ts":1700000000000,"n":-1,"sensor":"probe","value":99.5}'
SHARES = {"every message passes": 1, "1% pass": 100}
PATIENCE = 60
_PASSED_ON = {"n": pl.Int64, "sensor": pl.String, "value": pl.Float64}


@dataclass(frozen=True)
class Load:
    """One reading in `every` passes, and so does the last."""

    count: int
    every: int
    ahead: int = 0
    """The most that are on their way, where they are sent while the program runs."""

    @cached_property
    def rows(self) -> pl.DataFrame:
        number = pl.int_range(self.count)
        passes = (self.count - 1 - number) % self.every == 0
        return pl.select(
            ts=1_700_000_000_000 + number,
            n=number,
            sensor=pl.format("s{}", number % 1000),
            value=pl.when(passes).then(LIMIT + 0.5 + number % 9).otherwise(0.5 + number % LIMIT),
        )

    @cached_property
    def payloads(self) -> list[bytes]:
        return self.rows.write_ndjson().encode().splitlines()

    @cached_property
    def expected(self) -> pl.DataFrame:
        return self.rows.filter(pl.col("value") > LIMIT).select(*_PASSED_ON)

    def check(self, answers: Sequence[bytes]) -> None:
        rows = pl.read_ndjson(io.BytesIO(b"\n".join(answers)), schema=_PASSED_ON)
        rows = rows.filter(pl.col("sensor") != "probe").sort("n")
        if not rows.equals(self.expected):
            raise ProgramError(f"its {rows.height:,} answers are not the {len(self.expected):,}")


class Link(Protocol):
    """A fresh pair of topics."""

    def prepare(self, load: Load, process: int) -> None:
        """Return when the program has answered a probe, and the load is ready to go."""

    def carry(self, load: Load) -> None:
        """Return when the last answer has come."""

    def answers(self) -> list[bytes]: ...


AnyLink = TypeVar("AnyLink", bound=Link)


@dataclass(frozen=True)
class Race:
    """The medians of one program's turns."""

    rate: float
    for_a_cpu_second: float
    peak_bytes: int

    def best_with(self, other: "Race") -> "Race":
        return Race(*map(max, astuple(self), astuple(other)))

    def cells(self) -> list[str]:
        return [f"{x:,.0f}" for x in (self.rate, self.for_a_cpu_second, self.peak_bytes / 1e6)]


def race(
    runner: Runner,
    case: str,
    load: Load,
    link: Callable[[Path], AbstractContextManager[AnyLink]],
    programs: Mapping[str, Callable[[AnyLink, Path], Command]],
    turns: int,
) -> dict[str, Race]:
    """Let the programs take turns. Return what is known of each, now or from an earlier run."""
    key = f"{case}-{load.count}"
    due = [name for name in programs if runner.is_due(case, key, name)]
    walls, cpus = ({name: Result(compared=True) for name in due} for _ in range(2))
    for name in due * turns:
        if walls[name].fault:
            continue
        folder = emptied(runner.workspace / "runs" / key / name)
        with runner.measuring(case, name, walls[name]):
            with link(folder) as topics:
                wall, cpu, peak = _turn(load, topics, programs[name](topics, folder), folder)
            print(f"{case}, {name}: {wall:.2f} s, {cpu:.2f} s of CPU", file=sys.stderr)
            walls[name].samples.append(wall)
            cpus[name].samples.append(cpu)
            walls[name].peak_bytes = max(walls[name].peak_bytes, peak)
        runner.results.put(key, name, walls[name])
        runner.results.put(f"{key}-cpu", name, cpus[name])
    return {
        name: Race(load.count / took.seconds, load.count / median(used.samples), took.peak_bytes)
        for name in programs
        if (took := runner.results.get(key, name))
        and (used := runner.results.get(f"{key}-cpu", name))
    }


def against(ours: float, theirs: float, least: float) -> list[str]:
    return [tables.number(ours / theirs), tables.verdict(ours >= least * theirs)]


def wait_until(condition: Callable[[], object], what: str, pause: float) -> None:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        if time.monotonic() > deadline:
            raise ProgramError(f"{what} did not come in {PATIENCE} s")
        time.sleep(pause)


def _turn(load: Load, link: Link, command: Command, folder: Path) -> tuple[float, float, int]:
    with running(command, folder / "log.txt") as process:
        link.prepare(load, process)
        started, used = time.perf_counter(), cpu_seconds(process)
        link.carry(load)
        wall, cpu = time.perf_counter() - started, cpu_seconds(process) - used
        peak = resident_bytes(process, "VmHWM")
    load.check(link.answers())
    return wall, cpu, peak
