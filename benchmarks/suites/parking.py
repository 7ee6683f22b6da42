"""The parking job: the free spaces of each car park in every 10 minutes."""

import shutil
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from benchmarks import programs, tables
from benchmarks.data import parking_file
from benchmarks.environments import peer_python
from benchmarks.process import Command
from benchmarks.programs import DRIVERS, TIDEGATE, Program
from benchmarks.queries import Files, Input, Query
from benchmarks.runner import Job, Runner
from benchmarks.workspace import REPOSITORY

ROWS = 7_200_000
QUICK_REPEATS = 5
MOST_TIMES_DUCKDB = 1.5

QUERY = Query(
    {"parking": Input("id STRING, lot STRING, presence BOOLEAN")},
    """
SELECT lot, window_start, COUNT(*) AS spaces
FROM TABLE(TUMBLE(TABLE parking, DESCRIPTOR(ts), INTERVAL '10' MINUTE))
WHERE NOT presence
GROUP BY lot, window_start, window_end
""",
)


def driver(name: str, label: str, python: Callable[[], Command], repeats: int = 1) -> Program:
    script = DRIVERS / f"{name}_parking.py"
    return Program(
        name, label, lambda files, output: [*python(), script, files["parking"], output], repeats
    )


def flow(files: Files, output: Path) -> Command:
    """The same query, as it would be drawn."""
    types = {"ts": "TIMESTAMP", "id": "STRING", "lot": "STRING", "presence": "BOOLEAN"}
    columns = [{"name": name, "type": type_} for name, type_ in types.items()]
    spaces = [{"name": "spaces", "value": "COUNT(*)"}]
    chain = {
        "parking": ("file_in", {"url": str(files["parking"]), "columns": columns, "delay": "1 s"}),
        "periods": ("window", {"size": "10 min"}),
        "free": ("filter", {"where": "NOT presence"}),
        "counts": ("aggregate", {"by": ["lot"], "results": spaces}),
        "shown": ("select", {"columns": ["lot", "window_start", "spaces"]}),
        "result": ("file_out", {"url": str(output / "result.jsonl")}),
    }
    path = output.with_name("parking.flow.json")
    path.write_text(programs.chain_of_nodes(chain))
    return [TIDEGATE, "run", path]


def design(files: Files, output: Path) -> Command:
    """`examples/parking` on the same file, with its counts under the query's names."""
    project = shutil.copytree(REPOSITORY / "examples" / "parking", output.with_name("project"))
    (project / "tidegate.toml").write_text(
        f"[inputs.PresenceSensor]\nurl = '{files['parking']}'\nfields = {{ parkingLot = 'lot' }}\n"
    )
    (project / "result.sql").write_text(
        "CREATE STREAM result AS SELECT parkingLot AS lot, time - INTERVAL '10' MINUTE AS "
        "window_start, count AS spaces FROM ParkingAvailability WHERE count > 0"
    )
    return [TIDEGATE, "run", project, "--output", f"result={output / 'result.jsonl'}"]


DUCKDB = driver("duckdb", "DuckDB, one batch query", lambda: [sys.executable], QUICK_REPEATS)
OURS = (
    replace(programs.tidegate(QUERY, label="Tidegate, `tidegate run`"), repeats=QUICK_REPEATS),
    replace(programs.tidegate_python(QUERY), repeats=QUICK_REPEATS),
    Program("tidegate-flow", "Tidegate, drawn as a flow", flow, QUICK_REPEATS),
    Program("tidegate-design", "Tidegate, as a design: `examples/parking`", design, QUICK_REPEATS),
)
STREAMING_PEERS = (
    programs.flink(QUERY, parallelism=1),
    programs.flink(QUERY, parallelism=2),
    driver(
        "spark",
        "Spark 4.3 Structured Streaming",
        lambda: ["env", "SPARK_LOCAL_IP=127.0.0.1", peer_python("spark")],
    ),
    driver("bytewax", "Bytewax 0.21, one worker", lambda: [peer_python("bytewax")]),
)


def parking_job(name: str, rows: int, entrants: Sequence[Program], by_device: bool = False) -> Job:
    def files(folder: Path, rows: int) -> dict[str, Path]:
        return {"parking": parking_file(folder, rows, by_device=by_device)}

    return Job(name, QUERY, rows, files, entrants)


def run(runner: Runner) -> str:
    job = parking_job("parking", runner.rows or ROWS, (DUCKDB, *OURS, *STREAMING_PEERS))
    runner.run(job)
    duckdb = runner.results.get(job.id, DUCKDB.name)
    ours = runner.results.get(job.id, OURS[0].name)
    rows = []
    for program in job.programs:
        if result := runner.results.get(job.id, program.name):
            times_duckdb = tables.ratio(result.seconds, duckdb and duckdb.seconds)
            times_ours = tables.ratio(result.net_seconds, ours and ours.net_seconds)
            verdict = ""
            if program in OURS or result.fault:
                is_met = times_duckdb and times_duckdb <= MOST_TIMES_DUCKDB
                verdict = tables.checked_verdict(result, is_met)
                what = f"times DuckDB's time: {program.label.removeprefix('Tidegate, ')}"
                runner.scores.at_most(MOST_TIMES_DUCKDB, what, times_duckdb)
            ratios = map(tables.number, (times_duckdb, times_ours))
            rows.append([program.label, *tables.usage_cells(result), *ratios, verdict])
    header = [
        *("program", "seconds", "without start-up", "peak MB", "times DuckDB's time"),
        "times Tidegate's, without start-up",
        f"at most {MOST_TIMES_DUCKDB} times DuckDB's",
    ]
    return f"{job.rows:,} rows.\n\n{tables.table(header, rows)}"
