"""Where the lines of a block are, and the commas and control characters in each."""

import re
from functools import cached_property

import numpy as np

from tidegate.columnar.arrays import Ints, Mask
from tidegate.formats.blocks import QUOTE, Block, Bytes, starts_of

MARK = re.compile(rb"[,\x00-\x1f]")


def _is_mark(text: Bytes) -> Mask:
    # This flip keeps control characters below a space and makes a comma one, for a single test.
    return text ^ (ord(",") ^ ord(" ")) <= ord(" ")


class Lines:
    def __init__(self, block: Block) -> None:
        self.block = block
        self.marks = block.find(_is_mark)
        self._marks_in_each = each = block.marks_in_each(self.marks)
        if each:
            self.ends = self.marks[each - 1 :: each].copy()
        else:
            firsts, counts = self._split
            self.ends = self.marks.take(firsts + counts - 1)
        self.starts = starts_of(self.ends)
        self.undecodable = block.undecodable(self.starts)

    def __len__(self) -> int:
        return len(self.ends)

    @cached_property
    def _split(self) -> tuple[Ints, Ints]:
        return self.block.split(self.marks)

    def marks_of(self, rows: Ints, count: int) -> tuple[Ints, Ints, Ints]:
        """Return those of the rows that have this many marks, their starts, and those marks."""
        if len(rows) == len(self) and self._marks_in_each == count:
            return rows, self.starts, self.marks.reshape(-1, count)
        firsts, counts = self._split
        rows = rows[counts.take(rows) == count]
        marks = self.marks.take(firsts.take(rows)[:, None] + np.arange(count))
        return rows, self.starts.take(rows), marks

    def text(self, index: int) -> bytes:
        return self.block.data[self.starts[index] : self.ends[index]]

    def are_plain(self) -> Mask:
        """Mark those that are UTF-8 and have no escapes."""
        plain = ~self.undecodable
        if b"\\" in self.block.data:
            plain &= ~np.logical_or.reduceat(self.block.bytes == ord("\\"), self.starts)
        return plain

    @cached_property
    def quote_counts(self) -> Ints:
        quotes = self.block.find(lambda part: part == QUOTE)
        return np.diff(np.searchsorted(quotes, self.ends), prepend=0)
