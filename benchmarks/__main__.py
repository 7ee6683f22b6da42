"""python -m benchmarks"""

import argparse
import importlib
import os
import platform
import re
import sys
from pathlib import Path

from benchmarks.workspace import REPOSITORY, WORKSPACE

SUITES = (
    *("parking", "scale", "features", "wide", "idle", "startup", "designs", "rules"),
    *("actions", "live", "mqtt", "kafka", "ingest", "stalled", "relations", "field", "workbench"),
    *("spark", "diaswarm", "costs"),
)
LONG_SUITES = ("soak",)
"""These run only when they are named."""
PAGE = REPOSITORY / "docs" / "benchmarks.md"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks", description="Measure Tidegate beside other engines."
    )
    add = parser.add_argument
    add("suite", nargs="?", choices=SUITES + LONG_SUITES, help="all but soak if left out")
    add("--only", nargs="+", default=(), metavar="CASE", help="cases, by the start of their names")
    add("--programs", nargs="+", default=(), metavar="NAME", help="programs, likewise")
    add("--rows", type=int, help="the input's length, in place of the benchmark's own")
    add("--cores", type=int, default=2, help="how many cores every program gets (default: 2)")
    add("--resume", action="store_true", help="skip what has been measured")
    add("--write-docs", action="store_true", help="put the tables in docs/benchmarks.md")
    return parser.parse_args()


def machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    cores = f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else platform.machine()}"
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return f"{cores}, {memory / 2**30:.0f} GiB, Python {platform.python_version()}"


def main() -> int:
    arguments = parse_arguments()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: arguments.cores])
    # Polars sizes its thread pool when it is imported, so that waits for the cores to be set.
    from benchmarks.runner import Runner
    from benchmarks.tables import rewrite_section

    runner = Runner(
        WORKSPACE,
        rows=arguments.rows,
        only=arguments.only,
        programs=arguments.programs,
        resume=arguments.resume,
    )
    for name in [arguments.suite] if arguments.suite else SUITES:
        report = importlib.import_module(f"benchmarks.suites.{name}").run(runner)
        report += f"\n\nMeasured by `python -m benchmarks {name}` on {machine()}."
        print(f"## {name}\n\n{report}\n", flush=True)
        if arguments.write_docs and not runner.faults:
            runner.scores.settle(name)
            rewrite_section(PAGE, name, report)
            rewrite_section(PAGE, "targets", runner.scores.table(SUITES))
    for fault in runner.faults:
        print(f"failed: {fault}", file=sys.stderr)
    return 1 if runner.faults else 0


if __name__ == "__main__":
    sys.exit(main())
