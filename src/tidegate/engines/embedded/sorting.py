"""A stable sort of rows by several columns.

Polars compares rows, which for a window's million string keys takes five times as long as a radix
sort. Each pass of that is NumPy's vectorised sort of a digit and a row number in one word.
"""

from collections.abc import Iterator, Sequence
from typing import cast

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tidegate.columnar.arrays import Ints
from tidegate.columnar.frames import filled, taken
from tidegate.plan.nodes import SortKey

Words = NDArray[np.uint64]

FEWEST_FOR_RADIX = 2000
_MOST_IN_PYTHON = 200
"""So few are sorted before Polars would have planned its query."""
_SIGN = np.int64(-(2**63))
_LONGEST_SPELT_OUT = 64


def ascending(names: Sequence[str]) -> list[SortKey]:
    return [SortKey(name) for name in names]


def sorted_rows(rows: pl.DataFrame, order: Sequence[SortKey]) -> pl.DataFrame:
    return rows if rows.height <= 1 else taken(rows, sort_order(rows, order))


def sort_order(rows: pl.DataFrame, order: Sequence[SortKey]) -> Ints:
    """Return the row numbers in sorted order. Rows that tie keep theirs."""
    numbers = np.arange(rows.height)
    if rows.height <= 1 or not order:
        return numbers
    if rows.height < FEWEST_FOR_RADIX:
        return _compared(rows, order)
    bits, places = rows.height.bit_length(), np.arange(rows.height, dtype=np.uint64)
    for words in reversed([words for key in order for words in _words(rows[key.column], key)]):
        words = words - words.min()
        used = int(np.bitwise_or.reduce(words))
        for shift in range(max((used & -used).bit_length() - 1, 0), used.bit_length(), 64 - bits):
            packed = words.take(numbers) >> shift << bits | places
            if (packed[1:] < packed[:-1]).any():
                packed.sort()
                numbers = numbers.take(packed.view(np.int64) & ((1 << bits) - 1))
    return numbers


def _compared(rows: pl.DataFrame, order: Sequence[SortKey]) -> Ints:
    if rows.height <= _MOST_IN_PYTHON and len(order) == 1:
        column = rows.get_column(order[0].column)
        if column.dtype in (pl.String, pl.Int64) and not column.has_nulls():
            key, reverse = column.to_list().__getitem__, order[0].descending
            return np.array(sorted(range(rows.height), key=key, reverse=reverse))
    numbers = pl.arg_sort_by(
        [key.column for key in order],
        descending=[key.descending for key in order],
        nulls_last=[not key.nulls_first for key in order],
        maintain_order=True,
        multithreaded=False,
    )
    return rows.select_seq(numbers).to_series().to_numpy().astype(np.int64)


def _words(column: pl.Series, key: SortKey) -> Iterator[Words]:
    """Spell a column as numbers that sort as it should, the most significant first."""
    if column.has_nulls():
        yield (column.is_null().to_numpy() ^ key.nulls_first).astype(np.uint64)
    if column.null_count() < len(column):
        for words in _ascending_words(column):
            yield ~words if key.descending else words


def _ascending_words(column: pl.Series) -> Iterator[Words]:
    dtype = column.dtype
    if dtype == pl.String:
        text = filled(column, "").cast(pl.Binary)
        sizes = text.bin.size()
        if (longest := cast(int, sizes.max())) <= _LONGEST_SPELT_OUT:
            padded = pl.select(pl.lit(text) + bytes(longest + 8)).to_series()
            for start in range(0, longest, 8):
                word = padded.bin.slice(start, 8).bin.reinterpret(dtype=pl.UInt64, endianness="big")
                yield word.to_numpy()
            if text.bin.ends_with(b"\0").any():
                yield sizes.to_numpy().astype(np.uint64)
            return
    if dtype.is_float():
        # Adding zero turns -0.0 into 0.0, and NaN is greater than any number.
        values = filled(column, 0).to_numpy() + 0.0
        signed = np.where(np.isnan(values), np.nan, values).view(np.int64)
        yield (signed ^ (signed >> 63 | _SIGN)).view(np.uint64)
        return
    if not (dtype.is_integer() or dtype.is_temporal() or dtype == pl.Boolean):
        column = column.rank("dense")
    yield (filled(column.cast(pl.Int64), 0).to_numpy() ^ _SIGN).view(np.uint64)
