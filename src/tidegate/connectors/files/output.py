"""The writer of files, which appear whole."""

import gzip
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, cast

import polars as pl

from tidegate.connectors.files.encoding import (
    GZIP_LEVEL,
    SLICE_ROWS,
    encoder_for,
    format_of,
    writing,
)
from tidegate.connectors.files.path_template import PathTemplate
from tidegate.connectors.settings import OutputSettings
from tidegate.diagnostics import mistake, run_error
from tidegate.plan.types import Schema

MAX_OUTPUT_FILES = 100_000

_HELD_BYTES = 4 << 20
_MOST_TIMES_HELD = 16
_HELD_FRAMES = 1000


class _Draft:
    """A file under a hidden name beside its target, open only while it is being added to."""

    def __init__(self, target: Path, settings: OutputSettings, schema: Schema, zone: str) -> None:
        self._is_gzip = target.suffix.lower() == ".gz"
        self.target = target.resolve()
        if self.target.is_dir():
            raise mistake(
                "output-is-folder",
                f"the output {target} is a folder",
                hint=f"name a file in it, as in {target / 'result.csv'}",
            )
        folder = self.target.parent
        folder.mkdir(parents=True, exist_ok=True)
        self._path = folder / f".tidegate-{os.urandom(8).hex()}.part"
        self._path.touch()
        self._encoder = encoder_for(target.name, settings, schema, zone, folder)

    def write(self, frame: pl.DataFrame) -> None:
        with self._opened() as file:
            for rows in frame.iter_slices(SLICE_ROWS):
                self._encoder.write(rows, file)

    def finish(self) -> None:
        with self._opened() as file:
            self._encoder.finish(file)

    def commit(self) -> None:
        with suppress(FileNotFoundError):
            shutil.copymode(self.target, self._path)
        self._path.replace(self.target)

    def discard(self) -> None:
        self._encoder.discard()
        self._path.unlink(missing_ok=True)

    @contextmanager
    def _opened(self) -> Iterator[IO[bytes]]:
        with self._path.open("ab") as file:
            if not self._is_gzip:
                yield file
                return
            with gzip.GzipFile("", "wb", GZIP_LEVEL, file, mtime=0) as zipped:
                yield cast(IO[bytes], zipped)


class FileWriter:
    revocable = True

    def __init__(
        self, template: PathTemplate, settings: OutputSettings, schema: Schema, zone: str
    ) -> None:
        format_of(template, settings)
        self._template = template
        self._options = (settings, schema, zone)
        self._drafts: dict[Path, _Draft] = {}
        self._held: list[pl.DataFrame] = []
        self._held_bytes = 0
        if template.fixed:
            self._draft(template.fixed)

    def write(self, frame: pl.DataFrame) -> None:
        if frame.height:
            self._held.append(frame)
            self._held_bytes += int(frame.estimated_size())
        # Each file costs a millisecond at each flush, so more of them wait for more rows.
        enough = _HELD_BYTES * min(1 + len(self._drafts) // 32, _MOST_TIMES_HELD)
        if self._held_bytes > enough or len(self._held) > _HELD_FRAMES:
            self._flush()

    def close(self) -> None:
        try:
            self._flush()
            for step in (_Draft.finish, _Draft.commit):
                for path, draft in self._drafts.items():
                    with writing(path):
                        step(draft)
        finally:
            self.abort()

    def abort(self) -> None:
        self._held.clear()
        while self._drafts:
            self._drafts.popitem()[1].discard()

    def _flush(self) -> None:
        held, self._held, self._held_bytes = self._held, [], 0
        parts = list(self._template.split(pl.concat(held))) if held else []
        if len(self._drafts.keys() | {path for path, _ in parts}) > MAX_OUTPUT_FILES:
            message = f"{self._template.text} names over the limit of {MAX_OUTPUT_FILES:,} files"
            hint = "put a column with fewer different values in the path"
            raise run_error("too-many-files", message, hint=hint)
        for path, rows in parts:
            with writing(path):
                self._draft(path).write(rows)

    def _draft(self, path: Path) -> _Draft:
        if path not in self._drafts:
            with writing(path):
                self._drafts[path] = _Draft(path, *self._options)
        return self._drafts[path]
