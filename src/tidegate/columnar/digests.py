"""Short names for texts and numbers, a column at a time.

They are stored and sent, so they must never change. Polars' own hashes do, between versions.
"""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tidegate.columnar.arrays import offsets

Words = NDArray[np.uint64]

_STEP = np.uint64(0x9E3779B97F4A7C15)
_ROUNDS = ((30, np.uint64(0xBF58476D1CE4E5B9)), (27, np.uint64(0x94D049BB133111EB)))
_ENDINGS = pl.Series(["\1".ljust(8 - used, "\0") for used in range(8)])


def digests(texts: pl.Series) -> pl.Series:
    """Return 16 hexadecimal digits for each text. None may be NULL."""
    return _spelt(_hashes(texts)) if len(texts) else pl.Series(dtype=pl.String)


def numbered(sequence: str, first: int, count: int) -> pl.Series:
    """Return 16 hexadecimal digits for each of some consecutive members of a sequence."""
    numbers = np.arange(first, first + count, dtype=np.uint64)
    return _spelt(_mixed(numbers * _STEP + _hashes(pl.Series([sequence]))))


def _hashes(texts: pl.Series) -> Words:
    """Mix each 8 bytes with their place in their text, and add them up."""
    sizes = texts.str.len_bytes().to_numpy().astype(np.int64)
    counts = sizes // 8 + 1
    padded = (texts + _ENDINGS.gather(sizes % 8)).str.join("").cast(pl.Binary).item()
    starts = offsets(counts)
    words = np.frombuffer(padded, "<u8")
    keys = _mixed(np.arange(1, counts.max() + 1, dtype=np.uint64) * _STEP)
    keyed = words + keys[np.arange(len(words)) - np.repeat(starts, counts)]
    return _mixed(np.add.reduceat(_mixed(keyed), starts))


def _mixed(words: Words) -> Words:
    """The finalizer of SplitMix64, in place."""
    for shift, factor in _ROUNDS:
        words ^= words >> shift
        words *= factor
    words ^= words >> 31
    return words


def _spelt(words: Words) -> pl.Series:
    digits = words.astype(">u8").tobytes().hex().encode()
    return pl.Series(np.frombuffer(digits, "S16")).cast(pl.String)
