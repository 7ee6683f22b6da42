"""Blocks of text, and columns of strings that point into them."""

import re
from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import nanoarrow as na
import numpy as np
import polars as pl
from numpy.typing import NDArray

from tidegate.formats.chunks import Origins
from tidegate.formats.limits import MAX_RECORD_BYTES, record_too_long

BLOCK_BYTES = 2 << 20
NEWLINE = ord("\n")
QUOTE = ord('"')
NOT_UTF8 = 'the text is not valid UTF-8; set `encoding`, as in encoding = "cp1252"'

Bytes = NDArray[np.uint8]
Indexes = NDArray[np.int64]
Mask = NDArray[np.bool_]

# Words are read at any position in the text, so it has room on both sides.
_MARGIN = b" " * 16
START = len(_MARGIN)
_CACHED_BYTES = 256 << 10
_VIEW = np.dtype("V16")
_INLINE = 12
_VIEW_MASKS = np.array(
    [[255] * (4 + length) + [0] * (_INLINE - length) for length in range(_INLINE + 1)], np.uint8
).view(_VIEW)[:, 0]


@dataclass(frozen=True)
class Piece:
    """Bytes as they arrived, and how far into the input they reach."""

    data: bytes
    bytes_read: int


class Block:
    """Whole lines of one file. Positions count from the start of `data`, margin included."""

    def __init__(
        self, parts: Iterable[bytes | memoryview], name: str, first_line: int, bytes_read: int
    ) -> None:
        self.data = b"".join([_MARGIN, *parts, _MARGIN])
        self.bytes: Bytes = np.frombuffer(self.data, np.uint8)
        self.name = name
        self.first_line = first_line
        self.bytes_read = bytes_read

    def find(self, test: Callable[[Bytes], Mask]) -> Indexes:
        """Return the positions of the bytes that pass a test."""
        found = [np.flatnonzero(test(part)) + start for start, part in self._parts()]
        return np.concatenate(found)

    def count(self, byte: int) -> int:
        return sum(int(np.count_nonzero(part == byte)) for _, part in self._parts())

    def _parts(self) -> Generator[tuple[int, Bytes]]:
        """Masks of this size stay in the cache; one for the whole block is several times slower."""
        for start in range(0, len(self.data), _CACHED_BYTES):
            yield start, self.bytes[start : start + _CACHED_BYTES]

    def words(self, positions: Indexes) -> NDArray[np.uint64]:
        """Return the 8 bytes at each position."""
        words: NDArray[np.uint64] = np.ndarray(len(self.data) - 7, "<u8", self.data, strides=(1,))
        return words[positions]

    def strings(self, starts: Indexes, ends: Indexes) -> pl.Series:
        """Return spans as Arrow string views, which copy nothing. They must be valid UTF-8."""
        if not len(starts):
            return pl.Series(dtype=pl.String)
        lengths = ends - starts
        windows: NDArray[np.void] = np.ndarray(len(self.data) - 15, _VIEW, self.data, strides=(1,))
        views = windows[starts - 4].view(np.uint32).reshape(-1, 4)
        long = lengths > _INLINE
        if long.all():
            views[:, 2], views[:, 3] = 0, starts
        else:
            views &= _VIEW_MASKS.take(lengths, mode="clip").view(np.uint32).reshape(-1, 4)
            rows = np.flatnonzero(long)
            views[rows, 2], views[rows, 3] = 0, starts[rows]
        views[:, 0] = lengths
        data = [self.data] if long.any() else []
        sizes = np.array([len(buffer) for buffer in data], np.int64)
        array = na.c_array_from_buffers(
            na.string_view(),
            len(starts),
            [None, views.ravel(), *data, sizes],
            validation_level="none",
        )
        return pl.Series(array)

    @cached_property
    def is_utf8(self) -> bool:
        try:
            return self.data.isascii() or bool(self.data.decode())
        except UnicodeDecodeError:
            return False

    def undecodable(self, starts: Indexes) -> Mask:
        """Mark which of the consecutive records that start here are not UTF-8."""
        marked = np.zeros(len(starts), np.bool_)
        if not self.is_utf8:
            escaped = self.data.decode(errors="surrogateescape")
            # Each byte that did not decode comes back as one question mark.
            mended = np.frombuffer(escaped.encode(errors="replace"), np.uint8)
            marked[np.searchsorted(starts, np.flatnonzero(mended != self.bytes), "right") - 1] = (
                True
            )
        return marked

    def origins(self, starts: Indexes, ends: Indexes, lines: Indexes | None = None) -> Origins:
        """Describe records by their spans, and by their lines unless those follow from them."""
        return partial(self._origins, starts, ends, lines)

    def line_numbers(self, positions: Indexes) -> Indexes:
        newlines = self.find(lambda part: part == NEWLINE)
        return np.searchsorted(newlines, positions) + self.first_line

    def _origins(
        self,
        starts: Indexes,
        ends: Indexes,
        lines: Indexes | None,
        indexes: Indexes | Sequence[int],
    ) -> pl.DataFrame:
        chosen = np.asarray(indexes, np.int64)
        starts, ends = starts[chosen], ends[chosen]
        numbers = pl.Series(self.line_numbers(starts) if lines is None else lines[chosen])
        if self.is_utf8:
            raw = self.strings(starts, ends) + ""
        else:
            spans = zip(starts.tolist(), ends.tolist(), strict=True)
            texts = [self.data[a:b].decode(errors="backslashreplace") for a, b in spans]
            raw = pl.Series(texts, dtype=pl.String)
        position = f"{self.name}:" + numbers.cast(pl.String)
        return pl.DataFrame({"position": position, "raw": raw.str.strip_chars_end("\r")})


def after_last_line(data: bytes) -> int:
    return data.rfind(b"\n") + 1


def line_blocks(
    pieces: Iterable[Piece],
    name: str,
    first_line: int = 1,
    cut: Callable[[bytes], int] = after_last_line,
) -> Generator[Block]:
    """Yield each piece's whole records at once. `cut` says where the last of them ends."""
    rest, bytes_read = b"", 0
    for piece in pieces:
        data, bytes_read = rest + piece.data, piece.bytes_read
        end = cut(data)
        rest = data[end:]
        if end:
            block = Block([memoryview(data)[:end]], name, first_line, bytes_read)
            first_line += block.count(NEWLINE)
            yield block
        if len(rest) > MAX_RECORD_BYTES:
            raise record_too_long(name, first_line)
    if rest:
        yield Block([rest, b"" if rest.endswith(b"\n") else b"\n"], name, first_line, bytes_read)


def with_line_feeds(pieces: Iterable[Piece]) -> Generator[Piece]:
    """For text whose lines end in a carriage return alone."""
    for piece in pieces:
        yield Piece(re.sub(rb"\r\n?", b"\n", piece.data), piece.bytes_read)
