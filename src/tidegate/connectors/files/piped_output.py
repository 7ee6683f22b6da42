"""The writer of standard output, a device or a named pipe, which shows each row at once."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import polars as pl

from tidegate.connectors.files.encoding import SLICE_ROWS, encoder_for, writing
from tidegate.connectors.settings import OutputSettings
from tidegate.plan.types import Schema


class StreamWriter:
    """Writes to a device or a named pipe, or with no path to standard output."""

    revocable = False

    def __init__(
        self, path: Path | None, settings: OutputSettings, schema: Schema, zone: str
    ) -> None:
        self._path = path
        self._encoder = encoder_for(str(path), settings, schema, zone, None)
        with writing(path):
            self._file = path.open("ab") if path else sys.stdout.buffer

    def write(self, frame: pl.DataFrame) -> None:
        with self._flushed():
            for rows in frame.iter_slices(SLICE_ROWS):
                self._encoder.write(rows, self._file)

    def close(self) -> None:
        with self._flushed():
            self._encoder.finish(self._file)
        self.abort()

    def abort(self) -> None:
        self._encoder.discard()
        if self._path:
            with suppress(OSError):
                self._file.close()

    @contextmanager
    def _flushed(self) -> Iterator[None]:
        with writing(self._path or "standard output"):
            try:
                yield
                self._file.flush()
            except OSError:
                # Python flushes once more at exit, and would print the same failure.
                with Path(os.devnull).open("wb") as nowhere:
                    os.dup2(nowhere.fileno(), self._file.fileno())
                raise
