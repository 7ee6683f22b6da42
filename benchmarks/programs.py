"""How each engine is launched, and with which settings."""

import json
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from benchmarks.environments import peer_python
from benchmarks.process import Command
from benchmarks.queries import Files, Query

DRIVERS = Path(__file__).parent / "drivers"
TIDEGATE = Path(sys.executable).with_name("tidegate")

JVM_OPTIONS = "JAVA_TOOL_OPTIONS=-Xmx8g -XX:+UseParallelGC"
FLINK_SETTINGS = {
    "execution.runtime-mode": "streaming",
    "pipeline.object-reuse": "true",
    # OVER and interval joins scan what a key has buffered, so frequent watermarks speed them up.
    "pipeline.auto-watermark-interval": "20 ms",
    "state.backend.type": "hashmap",
    "table.local-time-zone": "UTC",
    "table.optimizer.agg-phase-strategy": "AUTO",
    "taskmanager.memory.managed.size": "1 gb",
    "taskmanager.memory.network.min": "256 mb",
    "taskmanager.memory.network.max": "256 mb",
}
# One of Flink's ports listens on every address.
PRIVATE_NETWORK = [
    *("unshare", "--net", "--map-root-user"),
    *("sh", "-c", 'ip link set lo up && exec "$@"', "sh"),
]


@dataclass(frozen=True)
class Program:
    """`command(files, output)` writes JSON lines into the folder `output`."""

    name: str
    label: str
    command: Callable[[Files, Path], Command]
    repeats: int = 1
    by_default: bool = True


def tidegate(
    query: Query, name: str = "tidegate", label: str = "Tidegate", *, watermark: bool = True
) -> Program:
    def command(files: Files, output: Path) -> Command:
        program = _saved(query.tidegate_program(files, watermark=watermark), output)
        return [TIDEGATE, "run", program, "--output", f"result={output / 'result.jsonl'}"]

    return Program(name, label, command)


def tidegate_python(query: Query) -> Program:
    def command(files: Files, output: Path) -> Command:
        program = _saved(query.tidegate_program(files), output)
        return [sys.executable, DRIVERS / "tidegate_python.py", program, output / "result.jsonl"]

    return Program("tidegate-python", "Tidegate, Python API", command)


def flink(query: Query, parallelism: int) -> Program:
    def command(files: Files, output: Path) -> Command:
        settings = {
            **FLINK_SETTINGS,
            **query.flink_settings,
            "parallelism.default": str(parallelism),
        }
        job = output.with_name("job.json")
        statements = query.flink_script(files, output)
        job.write_text(json.dumps({"settings": settings, "statements": statements}, indent=2))
        driver = [peer_python("flink"), DRIVERS / "flink_sql.py", job]
        return [*PRIVATE_NETWORK, "env", JVM_OPTIONS, *driver]

    return Program(f"flink-{parallelism}", f"Flink 2.3 SQL, parallelism {parallelism}", command)


def chain_of_nodes(chain: Mapping[str, tuple[str, object]]) -> str:
    """Return a flow in which each of these types and settings reads the one before."""
    nodes = {name: {"type": type_, "settings": own} for name, (type_, own) in chain.items()}
    for before, name in pairwise(nodes):
        nodes[name]["inputs"] = {"in": [before]}
    return json.dumps({"nodes": nodes})


def _saved(program: str, output: Path) -> Path:
    path = output.with_name("program.sql")
    path.write_text(program)
    return path
