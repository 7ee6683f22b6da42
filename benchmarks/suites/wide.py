"""Operators, formats and commands on hard inputs, and on ten times as much."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from benchmarks import tables
from benchmarks.hard import commands
from benchmarks.hard.formats import GIVEN, WRITING, WRITTEN, Written
from benchmarks.hard.inputs import KINDS
from benchmarks.hard.operators import OPERATORS
from benchmarks.hard.trials import OURS, PEER, Case
from benchmarks.runner import START_UP_ROWS, Runner
from tests.servers.postgresql import Postgresql

ROWS = 500_000
MOST_TIMES_LONGER = 12
_LONGER = (
    ("session", "all keys new"),
    ("over-mean", "hot key"),
    ("over-median", "plain"),
    ("temporal-join", "shuffled"),
)


def run(runner: Runner) -> str:
    rows = runner.rows or ROWS
    report = _Report(runner, rows)
    usage = ("rows", "seconds", "µs a row", "peak MB")
    parts = [
        f"Operators on {rows:,} rows: seconds, and in brackets how many times DuckDB's.",
        tables.table(["operator", *KINDS], report.operators()),
        tables.table(["read from", *usage, "times DuckDB's", "seconds to write"], report.formats()),
        tables.table(["interface or command", *usage], report.commands()),
        tables.table(
            [
                *("ten times the input", "rows", "seconds", "peak MB", "times the time"),
                *("times the memory", f"at most {MOST_TIMES_LONGER} times the time"),
            ],
            report.growth(),
        ),
        f"Start-up, which the seconds leave out, took {report.start_up:.2f} s.",
    ]
    return "\n\n".join(parts)


class _Report:
    """Each method measures what is due, and yields the lines of all that has been measured."""

    def __init__(self, runner: Runner, rows: int) -> None:
        self._runner, self._rows = runner, rows
        tiny = [OPERATORS["table-join"].case("plain", START_UP_ROWS + n) for n in range(3)]
        for case in tiny:
            case.measure(runner)
        self.start_up = median(result.seconds for case in tiny if (result := case.result(runner)))

    def operators(self) -> Iterator[list[str]]:
        for operator in OPERATORS.values():
            cases = [
                None if kind in operator.skips else self._done(operator.case(kind, self._rows))
                for kind in KINDS
            ]
            if any(cases):
                yield [operator.label, *(self._beside_duckdb(case) for case in cases)]

    def formats(self) -> Iterator[list[str]]:
        with tempfile.TemporaryDirectory() as folder, Postgresql(Path(folder)) as server:
            database = Written("postgresql", "PostgreSQL", server.url(), settings=", table = 'r'")
            for form in (*WRITTEN, database, *GIVEN):
                if case := self._done(form.case(self._rows)):
                    slower = tables.ratio(self._seconds(case), self._duckdb_seconds(case))
                    others = (slower, self._seconds(case, WRITING))
                    cells = [tables.number(each) if each else "" for each in others]
                    yield [form.label, *self._usage(case), *cells]

    def commands(self) -> Iterator[list[str]]:
        for label, case in commands.cases(self._rows).items():
            if self._done(case):
                if case.result(self._runner, commands.SIMULATING):
                    yield [commands.SIMULATING, *self._usage(case, commands.SIMULATING)]
                yield [label, *self._usage(case)]

    def growth(self) -> Iterator[list[str]]:
        for name, kind in _LONGER:
            short, long = (OPERATORS[name].case(kind, times * self._rows) for times in (1, 10))
            long.run(self._runner)
            label = f"{OPERATORS[name].label}; {kind}"
            small, large = short.result(self._runner), long.result(self._runner)
            if small and large:
                times = tables.ratio(self._seconds(long), self._seconds(short))
                rows, seconds, _, peak = self._usage(long)
                memory = tables.ratio(large.peak_bytes, small.peak_bytes)
                self._runner.scores.at_most(
                    MOST_TIMES_LONGER, "the time for ten times the rows", times
                )
                met = tables.verdict(times <= MOST_TIMES_LONGER) if times else tables.ABSENT
                yield [label, rows, seconds, peak, *map(tables.number, (times, memory)), met]

    def _done(self, case: Case) -> Case | None:
        case.run(self._runner)
        return case if case.result(self._runner) else None

    def _seconds(self, case: Case, program: str = OURS) -> float | None:
        result = case.result(self._runner, program)
        return result.seconds - self.start_up if result and result.seconds > self.start_up else None

    def _duckdb_seconds(self, case: Case) -> float | None:
        result = case.result(self._runner, PEER)
        return result.seconds if result else None

    def _beside_duckdb(self, case: Case | None) -> str:
        if case is None:
            return ""
        slower = tables.ratio(self._seconds(case), self._duckdb_seconds(case))
        return f"{tables.number(self._seconds(case))}" + (f" ({slower:.1f})" if slower else "")

    def _usage(self, case: Case, program: str = OURS) -> list[str]:
        result, seconds = case.result(self._runner, program), self._seconds(case, program)
        assert result
        each = tables.ratio(seconds, case.rows / 1e6)
        peak = f"{result.peak_bytes / 1e6:,.0f}"
        return [f"{case.rows:,}", tables.number(seconds), tables.number(each), peak]
