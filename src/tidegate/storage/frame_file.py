"""Frames set aside on disk, so that memory stays flat."""

import io
import tempfile
from collections.abc import Iterator

import polars as pl

from tidegate.columnar.frames import as_bytes


class FrameFile:
    """A list of frames in a nameless temporary file, which even a crash does not leave behind."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(prefix="tidegate-")  # noqa: SIM115
        self._offsets = [0]

    def append(self, frame: pl.DataFrame) -> None:
        self._file.seek(self._offsets[-1])
        self._offsets.append(self._offsets[-1] + self._file.write(as_bytes(frame, "lz4")))

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def __getitem__(self, index: int) -> pl.DataFrame:
        start, end = self._offsets[index : index + 2]
        self._file.seek(start)
        return pl.read_ipc_stream(io.BytesIO(self._file.read(end - start)))

    def __iter__(self) -> Iterator[pl.DataFrame]:
        return map(self.__getitem__, range(len(self)))

    def close(self) -> None:
        self._file.close()
