"""Times commands, and has DuckDB check what they wrote."""

import shutil
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter

import duckdb

from benchmarks.outputs import TIME_COLUMNS, difference
from benchmarks.process import Command, measure
from benchmarks.results import Result
from benchmarks.runner import Runner
from benchmarks.workspace import emptied

OURS, PEER = "tidegate", "duckdb"
RESULT = "result.parquet"


@dataclass(frozen=True)
class Trial:
    """The commands run in turn in an empty folder, where the queries look for files too."""

    commands: Mapping[str, Command]
    expected: str | None = None
    found: str = f"FROM '{RESULT}'"
    is_peer: bool = False
    """Whether `expected` does the same work as the last command, and so is worth timing."""


@dataclass(frozen=True)
class Case:
    name: str
    rows: int
    prepare: Callable[[Path, Path, int], Trial]
    """From the folder of data, the trial's own folder and the rows."""

    def result(self, runner: Runner, program: str = OURS) -> Result | None:
        return runner.results.get(self._key, program)

    def run(self, runner: Runner) -> None:
        if runner.is_due(self.name, self._key, OURS):
            self.measure(runner)

    def measure(self, runner: Runner) -> None:
        folder = emptied(runner.workspace / "runs" / self._key)
        trial = self.prepare(runner.workspace / "data", folder, self.rows)
        results, outcome = {}, Result()
        with runner.measuring(self.name, OURS, outcome):
            for program, command in trial.commands.items():
                usage = measure(command, folder / "log.txt")
                results[program] = Result([usage.seconds], peak_bytes=usage.peak_bytes)
                print(f"{self.name}, {program}: {usage.seconds:.2f} s", file=sys.stderr)
            outcome = results[OURS]
            seconds, unlike = (
                _check(trial.expected, trial.found, folder) if trial.expected else (0, None)
            )
            if trial.is_peer:
                results[PEER] = Result([seconds])
            if unlike:
                runner.fail(self.name, OURS, outcome, f"unlike DuckDB: {unlike}; see {folder}")
            else:
                shutil.rmtree(folder)
        for program, result in (results | {OURS: outcome}).items():
            runner.results.put(self._key, program, result)

    @property
    def _key(self) -> str:
        return f"wide-{self.name}-{self.rows}"


def _check(expected: str, found: str, folder: Path) -> tuple[float, str | None]:
    """Return the time that DuckDB took, and the first difference."""
    kept = folder / "expected.parquet", folder / "found.parquet"
    with duckdb.connect(config={"file_search_path": str(folder)}) as database:
        database.execute("SET TimeZone = 'UTC'")
        started = perf_counter()
        database.sql(expected).write_parquet(str(folder / "duckdb.parquet"))
        seconds = perf_counter() - started
        for query, path in zip(("FROM 'duckdb.parquet'", found), kept, strict=True):
            rows = database.sql(query)
            names = (f"{c}::TIMESTAMP AS {c}" if c in TIME_COLUMNS else c for c in rows.columns)
            rows.select(", ".join(names)).order("ALL").write_parquet(str(path))
    return seconds, difference(*kept)
