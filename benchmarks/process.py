"""Runs one command, and measures its time and the memory of its whole process tree (Linux)."""

import os
import re
import signal
import subprocess
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

SAMPLE_SECONDS = 0.05
MAX_SECONDS = 900

Command = Sequence[str | Path]


class ProgramError(Exception):
    """A program under test failed, or ran out of time."""


@dataclass(frozen=True)
class Usage:
    seconds: float
    peak_bytes: int


def measure(command: Command, log: Path) -> Usage:
    with log.open("wb") as output, ThreadPoolExecutor(1) as waiter:
        started = time.perf_counter()
        process = subprocess.Popen(
            command,
            cwd=log.parent,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        ended = waiter.submit(lambda: (process.wait(), time.perf_counter()))
        peak = 0
        try:
            while wait([ended], SAMPLE_SECONDS).not_done:
                peak = max(peak, _tree_bytes(process.pid))
                if time.perf_counter() - started > MAX_SECONDS:
                    raise ProgramError(f"still running after {MAX_SECONDS} s; see {log}")
        finally:
            # A JVM outlives the Python that launched it, and would slow the next program.
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    status, finished = ended.result()
    if status:
        raise ProgramError(f"exit status {status}; see {log}")
    return Usage(finished - started, peak)


def _tree_bytes(root: int) -> int:
    """The tree's resident memory now, or one member's high-water mark if that is more."""
    statuses = list(_statuses(root))
    resident = sum(_bytes(status, "VmRSS") for status in statuses)
    return max([resident, *(_bytes(status, "VmHWM") for status in statuses)])


def _statuses(pid: int) -> Iterator[str]:
    with suppress(FileNotFoundError, ProcessLookupError):
        yield Path(f"/proc/{pid}/status").read_text()
        for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
            yield from _statuses(int(child))


def _bytes(status: str, field: str) -> int:
    found = re.search(rf"{field}:\s+(\d+) kB", status)
    return int(found[1]) * 1024 if found else 0
