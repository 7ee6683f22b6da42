"""The parking job on Spark, beside the same job written by hand in PySpark."""

import sys
from dataclasses import replace

from benchmarks import programs, tables
from benchmarks.runner import Runner
from benchmarks.suites.parking import QUERY, ROWS, driver, parking_job

MOST_TIMES_PYSPARK = 1.2
REPEATS = 3
LOOPBACK = ("env", "SPARK_LOCAL_IP=127.0.0.1")

BY_HAND = driver("pyspark", "PySpark 4.3, by hand", lambda: [*LOOPBACK, sys.executable], REPEATS)
EMBEDDED = programs.tidegate(QUERY)
OURS = replace(
    EMBEDDED,
    label="Tidegate, `--engine spark`",
    command=lambda files, output: [*LOOPBACK, *EMBEDDED.command(files, output), "--engine=spark"],
    repeats=REPEATS,
)


def run(runner: Runner) -> str:
    job = parking_job("spark", runner.rows or ROWS, (BY_HAND, OURS))
    runner.run(job)
    by_hand, rows = runner.results.get(job.id, BY_HAND.name), []
    for program in job.programs:
        if result := runner.results.get(job.id, program.name):
            ratio = tables.ratio(result.seconds, by_hand and by_hand.seconds)
            if program is OURS:
                runner.scores.at_most(MOST_TIMES_PYSPARK, "times PySpark's time", ratio)
            is_met = ratio and ratio <= MOST_TIMES_PYSPARK
            verdict = tables.checked_verdict(result, is_met) if program is OURS else ""
            rows.append([program.label, *tables.usage_cells(result), tables.number(ratio), verdict])
    header = ["program", "seconds", "without start-up", "peak MB", "times PySpark's time"]
    return f"{job.rows:,} rows.\n\n{tables.table([*header, f'at most {MOST_TIMES_PYSPARK}'], rows)}"
