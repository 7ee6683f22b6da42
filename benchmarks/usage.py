"""What a process uses, as Linux tells it. psutil would lack the peak of its memory."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

_ENDED = (FileNotFoundError, ProcessLookupError)


def tree(process: int) -> Iterator[int]:
    """Yield it and all below it, whichever thread started them."""
    yield process
    with suppress(*_ENDED):
        for thread in Path(f"/proc/{process}/task").iterdir():
            with suppress(*_ENDED):
                for child in (thread / "children").read_text().split():
                    yield from tree(int(child))


def cpu_seconds(process: int) -> float:
    """Those of its children that have ended are included."""
    ticks = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[11:15]
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")


def tree_cpu_seconds(process: int) -> float:
    seconds = 0.0
    for member in tree(process):
        with suppress(*_ENDED):
            seconds += cpu_seconds(member)
    return seconds


def resident_bytes(process: int, field: str = "VmRSS") -> int:
    """`VmHWM` is the most that it has ever been."""
    return _sizes(process)[field]


def joint_bytes(processes: Iterable[int]) -> int:
    """Their resident memory now, or one's own peak if that is more."""
    # A child that has not yet started its program shows its parent's memory, which counts once.
    memories = {}
    for process in processes:
        with suppress(*_ENDED):
            if sizes := _sizes(process):
                memories[sizes["VmPeak"], sizes["VmHWM"]] = sizes["VmRSS"]
    return max([sum(memories.values()), *(peak for _, peak in memories)])


def handles_and_threads(process: int) -> list[int]:
    return [len(list(Path(f"/proc/{process}/{each}").iterdir())) for each in ("fd", "task")]


def _sizes(process: int) -> dict[str, int]:
    found = re.findall(r"(Vm\w+):\s+(\d+) kB", Path(f"/proc/{process}/status").read_text())
    return {field: int(size) * 1024 for field, size in found}
