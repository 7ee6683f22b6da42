"""Bytes as they arrive, and how they are cut into blocks of whole records."""

import re
from collections.abc import Callable, Generator, Iterable
from dataclasses import replace

from tidegate.formats.blocks import Block
from tidegate.formats.limits import MAX_RECORD_BYTES, record_too_long
from tidegate.frozen import frozen

BLOCK_BYTES = 4 << 20


@frozen
class Piece:
    """Bytes as they arrived, and how far into the input they reach."""

    data: bytes
    bytes_read: int
    is_last: bool = False


def line_blocks(
    pieces: Iterable[Piece],
    name: str,
    first_line: int = 1,
    cut: Callable[[bytes], int] | None = None,
) -> Generator[Block]:
    """Yield each piece's whole records at once. `cut` finds their end, if they span lines."""
    rest, bytes_read = b"", 0
    for piece in pieces:
        data, bytes_read = piece.data, piece.bytes_read
        if piece.is_last:
            rest += data
            break
        end = data.rfind(b"\n") + 1 if cut is None else cut(rest + data) - len(rest)
        if end > 0:
            # Joining lets other threads run, unless a part is a view.
            whole = data if end == len(data) else memoryview(data)[:end]
            block = Block([rest, whole], name, first_line, bytes_read)
            first_line += block.line_count
            rest = data[end:]
            yield block
        else:
            rest += data
        if len(rest) > MAX_RECORD_BYTES:
            raise record_too_long(name, first_line)
    if rest:
        yield Block([rest, b"" if rest.endswith(b"\n") else b"\n"], name, first_line, bytes_read)


def with_line_feeds(pieces: Iterable[Piece]) -> Generator[Piece]:
    """For text whose lines end in a carriage return alone."""
    for piece in pieces:
        yield replace(piece, data=re.sub(rb"\r\n?", b"\n", piece.data))
