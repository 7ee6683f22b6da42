"""Runs the programs of a job in turn, compares their outputs, and records the results."""

import hashlib
import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from benchmarks.outputs import difference, keep_output
from benchmarks.process import ProgramError, Usage, measure
from benchmarks.programs import Program
from benchmarks.queries import Files, Query
from benchmarks.results import Result, Results
from benchmarks.targets import Scores
from benchmarks.workspace import emptied

START_UP_ROWS = 300


@dataclass(frozen=True)
class Job:
    """One task for several programs. The first of them that has an output is the reference."""

    name: str
    query: Query
    rows: int
    files: Callable[[Path, int], Files]
    programs: Sequence[Program]

    @property
    def id(self) -> str:
        """Changes with the query, so that an edit is never set beside older results."""
        digest = hashlib.sha256(repr(self.query).encode()).hexdigest()[:6]
        return f"{self.name}-{self.rows}-{digest}"


class Runner:
    def __init__(
        self,
        workspace: Path,
        *,
        rows: int | None = None,
        only: Sequence[str] = (),
        programs: Sequence[str] = (),
        resume: bool = False,
    ) -> None:
        self.workspace = workspace
        self.rows = rows
        self.results = Results(workspace / "results.json")
        self.scores = Scores(workspace / "scores.json")
        self.faults: list[str] = []
        self._only = only
        self._programs = programs
        self._resume = resume
        self._start_ups: dict[tuple[str, str, int], float] = {}

    def wants(self, case: str) -> bool:
        return not self._only or any(case.startswith(prefix) for prefix in self._only)

    def is_done(self, case: str, program: str) -> bool:
        result = self.results.get(case, program)
        return self._resume and result is not None and not result.fault

    def is_due(self, case: str, key: str, program: str) -> bool:
        """Whether to measure a program in a case, whose results are saved under `key`."""
        is_chosen = program.startswith(tuple(self._programs) or "")
        return self.wants(case) and is_chosen and not self.is_done(key, program)

    def run(self, job: Job) -> None:
        if not self.wants(job.name):
            return
        due = [p for p in job.programs if self._chosen(p) and not self.is_done(job.id, p.name)]
        results = {program.name: Result() for program in due}
        for turn in range(max((program.repeats for program in due), default=0)):
            for program in due:
                if turn < program.repeats and not results[program.name].fault:
                    self._take_turn(job, program, turn, results[program.name])
        self._compare(job)

    def measured(self, case: str, key: str, measure: Callable[[], Result]) -> Result | None:
        """Return what is saved under `key` for Tidegate, after measuring it if that is due."""
        if self.is_due(case, key, "tidegate"):
            result = Result()
            with self.measuring(case, "tidegate", result):
                result = measure()
            self.results.put(key, "tidegate", result)
        return self.results.get(key, "tidegate")

    def fail(self, case: str, program: str, result: Result, fault: str) -> None:
        result.fault = fault
        self.faults.append(f"{case}, {program}: {fault}")
        print(self.faults[-1], file=sys.stderr)

    @contextmanager
    def measuring(self, case: str, program: str, result: Result) -> Iterator[None]:
        """A program that fails keeps none of its samples."""
        try:
            yield
        except ProgramError as error:
            result.samples.clear()
            self.fail(case, program, result, str(error))

    def _chosen(self, program: Program) -> bool:
        if self._programs:
            return any(program.name.startswith(prefix) for prefix in self._programs)
        return program.by_default

    def _take_turn(self, job: Job, program: Program, turn: int, result: Result) -> None:
        folder = self.workspace / "runs" / job.id / program.name
        with self.measuring(job.name, program.name, result):
            start_up = self._start_up(job, program, turn, folder)
            usage = self._launch(job, program, job.rows, folder)
            if turn == 0:
                keep_output(folder / "output", self._kept(job, program), job.query.compared)
            print(f"{job.name}, {program.name}: {usage.seconds:.2f} s", file=sys.stderr)
            result.samples.append(usage.seconds)
            result.baseline.append(start_up)
            result.peak_bytes = max(result.peak_bytes, usage.peak_bytes)
            shutil.rmtree(folder)
        self.results.put(job.id, program.name, result)

    def _start_up(self, job: Job, program: Program, turn: int, folder: Path) -> float:
        """Jobs that differ only in their input's size share it, which saves launching a JVM."""
        key = (repr(job.query), program.name, turn)
        if key not in self._start_ups:
            self._start_ups[key] = self._launch(job, program, START_UP_ROWS, folder).seconds
        return self._start_ups[key]

    def _launch(self, job: Job, program: Program, rows: int, folder: Path) -> Usage:
        (emptied(folder) / "output").mkdir()
        command = program.command(job.files(self.workspace / "data", rows), folder / "output")
        return measure(command, folder / "log.txt")

    def _compare(self, job: Job) -> None:
        finished = [
            (program, result)
            for program in job.programs
            if (result := self.results.get(job.id, program.name))
        ]
        for program, result in finished[1:]:
            reference = finished[0][0]
            found = difference(self._kept(job, reference), self._kept(job, program))
            result.compared, result.fault = True, None
            if found:
                self.fail(job.name, program.name, result, f"unlike {reference.name}: {found}")
            self.results.put(job.id, program.name, result)

    def _kept(self, job: Job, program: Program) -> Path:
        return self.workspace / "runs" / job.id / f"{program.name}.parquet"
