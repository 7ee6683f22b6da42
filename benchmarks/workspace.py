"""Where the benchmarks keep what they make. Git ignores all of it."""

import shutil
from collections.abc import Callable
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parent.parent
WORKSPACE = REPOSITORY / ".tools" / "benchmarks"


def emptied(folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    return folder


def made(path: Path, write: Callable[[Path], object]) -> Path:
    """Have a file or a folder written, unless it is there whole."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        write(partial := path.with_name(f"partial-{path.name}"))
        partial.rename(path)
    return path
