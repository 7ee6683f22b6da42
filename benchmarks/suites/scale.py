"""The parking job at growing lengths: time should be linear, and memory flat."""

from dataclasses import replace

from benchmarks import programs, tables
from benchmarks.programs import Program
from benchmarks.runner import Job, Runner
from benchmarks.suites import parking

ROWS = 28_800_000
DIVISORS = (20, 4, 2, 1)
REPEATS = 3
MOST_BYTES = 300_000_000
MOST_SLOWDOWN = 1.25

REFERENCE = replace(parking.DUCKDB, repeats=1)
WATERMARK = replace(programs.tidegate(parking.QUERY, label="`WATERMARK`"), repeats=REPEATS)
NO_WATERMARK = replace(
    programs.tidegate(parking.QUERY, "tidegate-no-watermark", "no `WATERMARK`", watermark=False),
    repeats=REPEATS,
)
BY_DEVICE = replace(NO_WATERMARK, label="no `WATERMARK`, sorted by device", repeats=1)


def run(runner: Runner) -> str:
    lengths = [(runner.rows or ROWS) // divisor for divisor in DIVISORS]
    in_order = [
        parking.parking_job("in-order", rows, (REFERENCE, WATERMARK, NO_WATERMARK))
        for rows in lengths
    ]
    by_device = parking.parking_job("by-device", lengths[1], (REFERENCE, BY_DEVICE), by_device=True)
    for job in (*in_order, by_device):
        runner.run(job)
    header = [
        *("input", "rows", "seconds", "without start-up", "peak MB", "ns a row"),
        f"at most {MOST_SLOWDOWN} times the shortest's time a row",
        f"under {MOST_BYTES // 10**6} MB",
    ]
    rows = [
        *_series(runner, in_order, WATERMARK),
        *_series(runner, in_order, NO_WATERMARK),
        *_series(runner, [by_device], BY_DEVICE),
    ]
    return tables.table(header, rows)


def _series(runner: Runner, jobs: list[Job], program: Program) -> list[list[str]]:
    rows = []
    shortest = None
    for job in jobs:
        if result := runner.results.get(job.id, program.name):
            nanoseconds = tables.ratio(result.net_seconds, job.rows / 1e9)
            slowdown = tables.ratio(nanoseconds, shortest)
            shortest = shortest or nanoseconds
            runner.scores.at_most(
                MOST_SLOWDOWN, "time for a row, beside the shortest input's", slowdown
            )
            runner.scores.at_most(MOST_BYTES / 1e6, "peak MB", result.peak_bytes / 1e6)
            rows.append(
                [
                    *(program.label, f"{job.rows:,}", *tables.usage_cells(result)),
                    tables.number(nanoseconds),
                    tables.checked_verdict(result, slowdown <= MOST_SLOWDOWN) if slowdown else "",
                    tables.checked_verdict(result, result.peak_bytes < MOST_BYTES),
                ]
            )
    return rows
