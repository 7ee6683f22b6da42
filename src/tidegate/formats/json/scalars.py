"""Proves that spans of a block are plain JSON values, and makes columns of them."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tidegate.columnar.arrays import Ints, Mask
from tidegate.formats.blocks import QUOTE, Block, Heads
from tidegate.formats.json.values import BARE_VALUE
from tidegate.formats.records import Source
from tidegate.formats.series import only_where
from tidegate.plan import types
from tidegate.plan.types import DataType

_ZERO = ord("0")
_SUITED: dict[DataType, pl.DataType] = {
    types.BOOLEAN: pl.Boolean(),
    types.BIGINT: pl.Int64(),
    types.INT: pl.Int64(),
    types.DOUBLE: pl.Int64(),
    types.TIMESTAMP: pl.Int64(),
}


def begin_with(words: NDArray[np.uint64], text: bytes) -> Mask:
    beginnings = words if len(text) == 8 else words & np.uint64((1 << 8 * len(text)) - 1)
    matches: Mask = beginnings == np.uint64(int.from_bytes(text, "little"))
    return matches


def uniform_values(block: Block, starts: Ints, ends: Ints, heads: Heads) -> pl.Series | None:
    """Return values that are all truth values or all counts, which need no pattern to prove."""
    first = block.data[starts[0] : ends[0]] if len(starts) else b""
    if first in (b"true", b"false"):
        words = np.ndarray(len(heads), np.uint64, heads, 4, heads.strides[:1]).copy()
        true = begin_with(words, b"true")
        if ((true | begin_with(words, b"false")) & (ends - starts + true == 5)).all():
            return pl.Series(true)
    # The cast alone would allow a sign, and zeros in front.
    elif first.isdigit() and ((heads.view(np.uint8)[:, 4] > _ZERO) | (ends - starts == 1)).all():
        counts = block.strings(starts, ends, heads).cast(pl.Int64, strict=False)
        return None if counts.has_nulls() else counts
    return None


def any_values(block: Block, starts: Ints, ends: Ints, kept: bool) -> tuple[pl.Series, Mask, Mask]:
    """Return the text of each value, whether it is one, and whether it is a string."""
    quoted = block.bytes.take(starts) == QUOTE
    if quoted.any():
        quoted &= (block.bytes.take(ends - 1) == QUOTE) & (ends - starts > 1)
        starts, ends = starts + quoted, ends - quoted
    text = block.strings(starts, ends, kept=kept)
    if quoted.all():
        return text, quoted, quoted
    are_values = quoted | text.str.contains(BARE_VALUE).to_numpy()
    is_null = (text == "null").to_numpy() & ~quoted
    if is_null.any():
        text = only_where(pl.Series(~is_null), text)
    return text, are_values, quoted


def suited(values: pl.Series, source: Source) -> pl.Series:
    """Leave a value typed only where that is sure to convert as its text would."""
    suits = _SUITED.get(source.type) == values.dtype
    return values if suits else values.cast(pl.String)
