"""Where history's files are, and how far they reach."""

from __future__ import annotations

import io
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, field
from datetime import date, timedelta
from operator import index
from pathlib import Path
from urllib.parse import quote, unquote

import polars as pl

from tidegate.frozen import frozen
from tidegate.plan.windows import DAY
from tidegate.storage import disk
from tidegate.storage.folder import StateFolder
from tidegate.storage.positions import ANY_POSITION

INDEX = "_rounds"
"""The folder that lists every entry of every round. No stream's folder starts with `_`."""
_EXTENT = "extent.json"


@frozen
class Extent:
    sealed: int = 0
    """History has the rounds before this position. Any later row in it is not yet to be read."""
    removed: Mapping[str, int] = field(default_factory=dict)
    """For each folder that `retain` has cut, the position from which it is whole."""

    @classmethod
    def of(cls, folder: StateFolder) -> Extent:
        path = folder.history / _EXTENT
        try:
            facts = json.loads(path.read_bytes())
            removed = {name: index(at) for name, at in dict(facts["removed"]).items()}
            return cls(index(facts["sealed"]), removed)
        except FileNotFoundError:
            return cls()
        except (KeyError, TypeError, ValueError) as error:
            raise disk.damage(path, "it does not say how far history reaches") from error

    def save(self, folder: StateFolder) -> None:
        disk.replace_file(folder.history / _EXTENT, json.dumps(asdict(self)).encode())


def day_of(instant: int) -> str:
    return (date(1970, 1, 1) + timedelta(instant // DAY)).isoformat()


def stream_folders(folder: StateFolder) -> dict[str, Path]:
    """Return them by the stream's name in lower case."""
    paths = (path for path in folder.history.iterdir() if path.is_dir() and path.name != INDEX)
    return {unquote(path.name).casefold(): path for path in paths}


def stream_folder(folder: StateFolder, stream: str) -> Path:
    name = quote(stream, safe="")
    if name.startswith(("_", ".")):
        name = f"%{ord(name[0]):X}{name[1:]}"
    return stream_folders(folder).get(stream.casefold(), folder.history / name)


def files_in(stream: Path) -> list[Path]:
    """Return a stream's files in the journal's order. Each is named by its first position."""
    return sorted(stream.glob(f"*/{ANY_POSITION}.parquet"), key=first_position)


def first_position(path: Path) -> int:
    return int(path.stem)


@contextmanager
def opened(path: Path) -> Iterator[pl.LazyFrame]:
    """Hold a file open while it is read, as the run may put a longer one in its place."""
    with path.open("rb") as file:
        try:
            yield pl.scan_parquet(file)
        except (pl.exceptions.ComputeError, pl.exceptions.PanicException, OSError) as error:
            raise disk.damage(path, str(error).partition("\n")[0]) from error


def read_file(path: Path) -> pl.DataFrame:
    with opened(path) as rows:
        return rows.collect()


def write_file(path: Path, rows: pl.DataFrame) -> None:
    encoded = io.BytesIO()
    rows.write_parquet(encoded, compression="zstd", compression_level=1)
    with disk.failures(path):
        disk.make_folder(path.parent.parent)
        disk.make_folder(path.parent)
    disk.replace_file(path, encoded.getvalue())
