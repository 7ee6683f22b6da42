"""The small project that `tidegate init` makes."""

import os
from importlib.resources import files
from pathlib import Path

from tidegate.diagnostics import io_errors, mistake

_FILES = (
    "machines.tide",
    "hourly.sql",
    "tidegate.toml",
    "readings.csv",
    "tests/overheat.test.toml",
)


def start_project(folder: Path) -> list[Path]:
    """Write it, unless that would replace a file. Return what was written."""
    paths = {name: folder / name for name in _FILES}
    if taken := [path for path in paths.values() if os.path.lexists(path)]:
        hint = "name a new folder, as in `tidegate init plant`"
        raise mistake("exists", f"{taken[0]} exists already, so nothing was written", hint=hint)
    with io_errors(f"write the project to {folder}"):
        for name, path in paths.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(files(__name__).joinpath(name).read_bytes())
    return list(paths.values())
