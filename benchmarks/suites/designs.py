"""The parking job as a design: beside SQL over columns, and beside Bytewax record by record."""

import shutil
import subprocess
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

from benchmarks import programs, tables
from benchmarks.data import presence_file
from benchmarks.environments import peer_python
from benchmarks.process import Command
from benchmarks.programs import DRIVERS, TIDEGATE, Program
from benchmarks.queries import Files, Input, Query
from benchmarks.runner import Job, Runner
from benchmarks.workspace import REPOSITORY

ROWS = 7_200_000
QUICK_REPEATS = 3
MOST_TIMES_SQL = 2
LEAST_TIMES_BYTEWAX = 2

QUERY = Query(
    {"parking": Input("id STRING, parkingLot STRING, presence BOOLEAN")},
    """
SELECT window_end AS time, parkingLot, COUNT(*) AS count
FROM TABLE(TUMBLE(TABLE parking, DESCRIPTOR(ts), INTERVAL '10' MINUTE))
WHERE NOT presence
GROUP BY parkingLot, window_start, window_end
""",
    compared="SELECT * FROM output WHERE count > 0",
)


def _design(project: Path, files: Files, output: Path) -> Command:
    return [
        *(TIDEGATE, "run", project, "--input", f"PresenceSensor={files['parking']}"),
        *("--output", f"ParkingAvailability={output / 'result.jsonl'}"),
    ]


def _per_record(files: Files, output: Path) -> Command:
    project = shutil.copytree(DRIVERS / "per_record", output.with_name("project"))
    subprocess.run([TIDEGATE, "generate", project], check=True, stdout=sys.stderr)
    return _design(project, files, output)


def _bytewax(files: Files, output: Path) -> Command:
    return [peer_python("bytewax"), DRIVERS / "bytewax_phases.py", files["parking"], output]


SQL = replace(programs.tidegate(QUERY, "sql", "SQL"), repeats=QUICK_REPEATS)
COLUMNS = Program(
    "columns",
    "`examples/parking`, over columns",
    partial(_design, REPOSITORY / "examples" / "parking"),
    QUICK_REPEATS,
)
RECORDS = Program("records", "a design, per record", _per_record, QUICK_REPEATS)
BYTEWAX = Program("bytewax", "Bytewax 0.21, the same functions", _bytewax)


def run(runner: Runner) -> str:
    rows, lines = runner.rows or ROWS, []
    for order, shuffled in (("the same", False), ("a new", True)):
        name = "designs-shuffled" if shuffled else "designs-regular"
        entrants = (SQL, COLUMNS, RECORDS, BYTEWAX)
        job = Job(name, QUERY, rows, partial(_files, shuffled), entrants)
        runner.run(job)
        lines += [[order, *cells] for cells in _results(runner, job)]
    header = [
        *("sensors' order in each period", "program", "seconds", "without start-up", "peak MB"),
        *("ratio", "goal"),
    ]
    return f"{rows:,} rows.\n\n{tables.table(header, lines)}"


def _files(shuffled: bool, folder: Path, rows: int) -> Files:
    return {"parking": presence_file(folder, rows, shuffled=shuffled)}


def _results(runner: Runner, job: Job) -> list[list[str]]:
    results = {each.name: runner.results.get(job.id, each.name) for each in job.programs}
    seconds = {name: result and result.seconds for name, result in results.items()}
    slower = tables.ratio(seconds[COLUMNS.name], seconds[SQL.name])
    faster = tables.ratio(seconds[BYTEWAX.name], seconds[RECORDS.name])
    runner.scores.at_least(
        LEAST_TIMES_BYTEWAX, "map and reduce by record, times Bytewax's speed", faster
    )
    goals = {
        COLUMNS.name: (
            f"{tables.number(slower)} times SQL's time",
            f"at most {MOST_TIMES_SQL}",
            slower and slower <= MOST_TIMES_SQL,
        ),
        RECORDS.name: (
            f"{tables.number(faster)} times Bytewax's speed",
            f"at least {LEAST_TIMES_BYTEWAX}",
            faster and faster >= LEAST_TIMES_BYTEWAX,
        ),
    }
    lines = []
    for program in job.programs:
        result, judged = results[program.name], ["", ""]
        if program.name in goals:
            ratio, goal, met = goals[program.name]
            judged = [ratio, f"{goal}: {tables.checked_verdict(result, met)}"]
        lines.append([program.label, *tables.usage_cells(result), *judged])
    return lines
