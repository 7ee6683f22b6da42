"""Programs that run until they are stopped, and what they use meanwhile (Linux)."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.process import Command, ProgramError


def emptied(folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    return folder


@contextmanager
def running(command: Command, log: Path) -> Iterator[int]:
    """Yield its process id."""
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


def cpu_seconds(process: int) -> float:
    user, system = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def resident_bytes(process: int, field: str = "VmRSS") -> int:
    """`VmHWM` is the most that it has ever been."""
    (size,) = re.findall(rf"{field}:\s+(\d+) kB", Path(f"/proc/{process}/status").read_text())
    return int(size) * 1024
