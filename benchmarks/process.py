"""Runs a command: to its end, with its time and memory measured, or until it is stopped."""

import os
import signal
import subprocess
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from benchmarks.usage import joint_bytes, tree

SAMPLE_SECONDS = 0.05
SAMPLES_A_SEARCH = 10
"""To look for children under each thread of a JVM takes long enough to slow it."""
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
        peak, samples = 0, count()
        try:
            while wait([ended], SAMPLE_SECONDS).not_done:
                if next(samples) % SAMPLES_A_SEARCH == 0:
                    members = list(tree(process.pid))
                peak = max(peak, joint_bytes(members))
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


@contextmanager
def running(command: Command, log: Path) -> Iterator[int]:
    """Yield the id of a program that runs until the block ends."""
    with (
        log.open("ab") as file,
        subprocess.Popen(command, stdout=file, stderr=file, cwd=log.parent) as process,
    ):
        try:
            yield process.pid
        except ProgramError as error:
            raise ProgramError(f"{error}; see {log}") from None
        finally:
            process.kill()
