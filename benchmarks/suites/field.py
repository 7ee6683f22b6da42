"""10,000 Modbus registers and 10,000 OPC UA items a second, each beside its bare client library.

The library only hands the values over. Tidegate also journals them, and counts them in SQL.
"""

import json
import random
import struct
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from benchmarks import tables
from benchmarks.process import Command, ProgramError, running
from benchmarks.programs import DRIVERS, TIDEGATE
from benchmarks.results import Result
from benchmarks.runner import Runner
from benchmarks.usage import cpu_seconds, resident_bytes
from benchmarks.workspace import emptied
from tests.servers.modbus import ModbusServer
from tests.servers.opcua import OpcUaServer
from tests.servers.process import LOOPBACK

GROUPS, IN_A_GROUP = 100, 100
WARM_UP = 3
MOST_TIMES = 1.5
QUERY = """
SELECT {count} AS "values" FROM TUMBLE(readings, ts, INTERVAL '1' SECOND)
GROUP BY window_start, window_end
"""


@dataclass(frozen=True)
class Setting:
    library: Command
    binding: dict[str, object]
    count: str
    values: int
    """How many come each second."""
    seconds: int


def run(runner: Runner) -> str:
    cases: dict[str, tuple[str, str, Callable[[Path], AbstractContextManager[Setting]]]] = {
        "modbus-uint16": ("Modbus, `uint16`", "pymodbus", partial(_modbus, "uint16")),
        "modbus-float32": ("Modbus, `float32`", "pymodbus", partial(_modbus, "float32")),
        "opcua": ("OPC UA", "asyncua", _opcua),
    }
    rows = []
    for case, (label, library, served) in cases.items():
        key = f"field-{case}"
        if due := [name for name in (library, "tidegate") if runner.is_due(case, key, name)]:
            folder = emptied(runner.workspace / "runs" / key)
            with served(folder) as setting:
                for name in due:
                    command = _tidegate(setting, folder) if name == "tidegate" else setting.library
                    with runner.measuring(key, name, result := Result()):
                        _measure(command, folder / f"{name}.txt", setting, result)
                    runner.results.put(key, name, result)
        bare, own = (runner.results.get(key, name) for name in (library, "tidegate"))
        if bare and own:
            ratio = own.seconds / bare.seconds
            figures = map(tables.number, (bare.seconds * 100, own.seconds * 100, ratio))
            rows.append([label, library, *figures, tables.verdict(ratio <= MOST_TIMES)])
    header = [
        *("case", "library", "its % of a core", "Tidegate's, journal on"),
        *("ratio", f"at most {MOST_TIMES}"),
    ]
    load = f"{GROUPS} units of {IN_A_GROUP} registers, or {GROUPS * IN_A_GROUP:,} items"
    return f"{load}, each once a second.\n\n{tables.table(header, rows)}"


@contextmanager
def _modbus(type_: str, folder: Path) -> Iterator[Setting]:
    chance, size = random.Random(1), 2 if type_ == "float32" else 1
    with ModbusServer(folder) as server:
        for unit in range(1, GROUPS + 1):
            floats = [chance.uniform(0, 400) for _ in range(IN_A_GROUP // 2)]
            packed = struct.pack(f">{len(floats)}f", *floats)
            server.unit(unit).holding[:IN_A_GROUP] = struct.unpack(f">{IN_A_GROUP}H", packed)
        registers = {f"r{at}": {"address": at, "type": type_} for at in range(0, IN_A_GROUP, size)}
        arguments = map(str, (LOOPBACK, server.port, GROUPS, IN_A_GROUP, type_))
        yield Setting(
            [sys.executable, DRIVERS / "pymodbus_polling.py", *arguments],
            {"url": server.url, "units": list(range(1, GROUPS + 1)), "registers": registers},
            f"COUNT(r0) * {len(registers)}",
            GROUPS * len(registers),
            seconds=8,
        )


@contextmanager
def _opcua(folder: Path) -> Iterator[Setting]:
    paths = [f"Plant/m{group}/v{n}" for group in range(GROUPS) for n in range(IN_A_GROUP)]
    (folder / "nodes.txt").write_text("\n".join(f"ns=1;s={path}" for path in paths))
    chance = random.Random(1)
    with OpcUaServer(folder) as server:
        server.set({path: chance.uniform(0, 400) for path in paths})
        server.ask("limit", len(paths))  # The bare client asks for one message at a time.
        server.ask("count", 1000)
        yield Setting(
            [sys.executable, DRIVERS / "asyncua_subscription.py", server.url, folder / "nodes.txt"],
            server.settings | {"browse": "Plant", "timeout": "1 min"},
            "COUNT(value)",
            len(paths),
            seconds=16,  # So long that a full segment of the journal is sealed into history.
        )


def _tidegate(setting: Setting, folder: Path) -> Command:
    project = emptied(folder / "project")
    (project / "count.sql").write_text(QUERY.format(count=setting.count))
    lines = (f"{name} = {_toml(value)}" for name, value in setting.binding.items())
    (project / "tidegate.toml").write_text(
        "\n".join(["[inputs.readings]", 'delay = "2 s"', *lines])
    )
    return [TIDEGATE, "run", project, "--format", "jsonl"]


def _toml(value: object) -> str:
    return json.dumps(value, separators=(", ", " = "))


def _measure(command: Command, log: Path, setting: Setting, result: Result) -> None:
    """Its sample is the processor time for one second's values."""
    values = setting.values
    with running(command, log) as process:
        _counted(log, WARM_UP * values)
        time.sleep(1)  # What gathered during its start comes in a burst.
        before = _counted(log, _counted(log, 0) + values)
        began, used = time.monotonic(), cpu_seconds(process)
        counted = _counted(log, before + setting.seconds * values) - before
        used, took = cpu_seconds(process) - used, time.monotonic() - began
        result.peak_bytes = resident_bytes(process, "VmHWM")
        if counted / values < 0.85 * took:
            raise ProgramError(f"it took {counted / took:,.0f} values a second, not {values:,}")
    result.samples.append(used / (counted / values))


def _counted(log: Path, least: int) -> int:
    deadline = time.monotonic() + 90
    while time.monotonic() < deadline:
        lines = (line for line in log.read_text().split("\n")[:-1] if line.startswith("{"))
        if (counted := sum(json.loads(line)["values"] for line in lines)) >= least:
            return counted
        time.sleep(0.05)
    raise ProgramError("its values did not come")
