"""The bytes of files and pipes, gzipped or not."""

import gzip
import os
import zlib
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from io import BufferedReader
from pathlib import Path
from tempfile import SpooledTemporaryFile
from threading import Condition, Thread
from typing import Any

from tidegate.diagnostics import run_error
from tidegate.formats.pieces import BLOCK_BYTES, Piece

GZIP_MAGIC = b"\x1f\x8b"


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Report a failure to read as the failure of the run."""
    try:
        yield
    except EOFError:
        raise run_error(
            "bad-gzip",
            f"{name} is cut off: its gzip data ends too soon",
            hint="copy the file again, or wait until it is completely written",
        ) from None
    except (gzip.BadGzipFile, zlib.error) as error:
        raise run_error("bad-gzip", f"the gzip data of {name} is damaged: {error}") from None
    except OSError as error:
        raise run_error("unreadable-file", f"cannot read {name}: {error.strerror}") from None


def _unzipped(file: "BufferedReader[Any]") -> "BufferedReader[Any] | gzip.GzipFile":
    return gzip.GzipFile(fileobj=file) if file.peek(2).startswith(GZIP_MAGIC) else file


def file_pieces(path: Path, name: str, bytes_before: int) -> Generator[Piece]:
    with reading(name), path.open("rb") as file, _unzipped(file) as content:
        while True:
            size = _to_a_line_end(file) if content is file else BLOCK_BYTES
            if not (data := content.read(size)):
                return
            yield Piece(data, bytes_before + file.tell(), is_last=len(data) < size)


def _to_a_line_end(file: "BufferedReader[Any]") -> int:
    """Return a block's size, and a little more if a line then ends: such a piece needs no cut."""
    beyond = os.pread(file.fileno(), BLOCK_BYTES >> 10, file.tell() + BLOCK_BYTES)
    return BLOCK_BYTES + beyond.find(b"\n") + 1


class Pipe:
    """Gives at once whatever has arrived, and keeps what it gave until told to forget."""

    def __init__(self, open_: Callable[[], Any], name: str) -> None:
        self._name = name
        self._changed = Condition()
        self._arrived = bytearray()
        self._ended = False
        self._failure: Exception | None = None
        self._kept = SpooledTemporaryFile(2 * BLOCK_BYTES)  # noqa: SIM115 - closed in close()
        self._kept_bytes = 0
        self.keeps = True
        self._pump = Thread(target=self._receive, args=[open_], name="tidegate-pipe", daemon=True)

    def pieces(self) -> Generator[Piece]:
        if self._pump.ident is None:
            self._pump.start()
        position = 0
        while data := self._read(position):
            position += len(data)
            yield Piece(data, position)

    def close(self) -> None:
        with self._changed:
            self._ended, self._kept_bytes = True, 0
            self._arrived.clear()
            self._kept.close()
            self._changed.notify_all()

    def _read(self, position: int) -> bytes:
        with self._changed, reading(self._name):
            self._changed.wait_for(
                lambda: position < self._kept_bytes or self._arrived or self._ended
            )
            if position < self._kept_bytes:
                self._kept.seek(position)
                return self._kept.read(BLOCK_BYTES)
            data = bytes(self._arrived)
            self._arrived.clear()
            self._changed.notify_all()
            if not data and self._failure:
                raise self._failure
            if data and self.keeps:
                self._kept.seek(self._kept_bytes)
                self._kept_bytes += self._kept.write(data)
            return data

    def _receive(self, open_: Callable[[], Any]) -> None:
        try:
            with BufferedReader(open_()) as file, _unzipped(file) as content:
                while data := content.read1(BLOCK_BYTES):
                    with self._changed:
                        self._changed.wait_for(lambda: len(self._arrived) < BLOCK_BYTES)
                        if self._ended:
                            return
                        self._arrived += data
                        self._changed.notify_all()
        except Exception as error:
            self._failure = error
        with self._changed:
            self._ended = True
            self._changed.notify_all()
