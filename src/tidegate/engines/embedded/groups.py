"""Brings rows with equal keys together."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from tidegate.columnar.arrays import (
    Ints,
    Mask,
    integers,
    lengths,
    owners,
    places_in_runs,
    run_heads,
)
from tidegate.columnar.frames import as_column, framed, selected, taken, with_arrays
from tidegate.columnar.words import exact_words
from tidegate.engines.embedded.batch import HIDDEN
from tidegate.engines.embedded.sorting import ascending, sort_order
from tidegate.frozen import cached_property, frozen
from tidegate.plan.nodes import SortKey

_ODD_MULTIPLIER = 0x5851F42D4C957F2D
_HASH = HIDDEN + "hash"
_FEW_KEYS, _FEW_BYTES = 64, 2048
_MOST_RECENT = 16_384
_recent_hashes: dict[pl.DataType, dict[object, int]] = {
    dtype: {} for dtype in (pl.String(), pl.Int64(), pl.Int32(), pl.Int8())
}


@frozen
class Groups:
    """Rows by key. Within a group they keep their order; the order of groups means nothing."""

    order: Ints
    starts: Ints
    keys: pl.DataFrame

    @cached_property
    def counts(self) -> Ints:
        return lengths(self.starts, len(self.order))

    @property
    def ends(self) -> Ints:
        return self.starts + self.counts

    @property
    def first_rows(self) -> Ints:
        return self.order[self.starts]

    @cached_property
    def numbers(self) -> Ints:
        """The group of each row, for rows taken in `order`."""
        return owners(self.counts)

    @cached_property
    def indexes(self) -> Ints:
        """The place of each row in its group, for rows taken in `order`."""
        return places_in_runs(self.counts)

    def spread(self, values: Ints) -> Ints:
        """Give each row its group's value, for rows in their first order."""
        spread = np.empty(len(self.order), np.int64)
        spread[self.order] = values[self.numbers]
        return spread


def key_frame(rows: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
    """Take key columns under names that depend only on their place. No key is one constant key."""
    if not names:
        return as_column(np.zeros(rows.height, np.int8), HIDDEN + "key").to_frame()
    return framed([rows[name].alias(f"{HIDDEN}key{place}") for place, name in enumerate(names)])


def hash_keys(keys: pl.DataFrame) -> Ints:
    hashes, *others = map(_hashes, keys)
    for other in others:
        hashes = hashes * _ODD_MULTIPLIER + other
    return hashes


def _hashes(column: pl.Series) -> Ints:
    """Polars plans a query for a hash, and the few keys of a live round have mostly come before."""
    is_few = len(column) <= _FEW_KEYS and column.estimated_size() <= _FEW_BYTES
    if not is_few or (recent := _recent_hashes.get(column.dtype)) is None:
        return integers(column.hash())
    values = column.to_list()
    if None not in (known := list(map(recent.get, values))):
        return np.array(known, np.int64)
    if len(recent) >= _MOST_RECENT:
        recent.clear()
    hashes = integers(column.hash())
    recent.update(zip(values, hashes.tolist(), strict=True))
    return hashes


def equal_rows(left: pl.DataFrame, right: pl.DataFrame) -> Mask:
    """Compare two frames row by row, as GROUP BY does: NULL equals NULL, and NaN equals NaN."""
    equal = np.ones(left.height, bool)
    for column, other in zip(left, right, strict=True):
        plain = not (column.has_nulls() or other.has_nulls() or column.dtype.is_nested())
        equal &= (column == other if plain else column.eq_missing(other)).to_numpy()
    return equal


def changes(rows: pl.DataFrame) -> Mask:
    """Mark the first row, and each that differs from the one before."""
    changed = np.ones(rows.height, bool)
    changed[1:] = ~equal_rows(rows.head(-1), rows.slice(1))
    return changed


def group_rows(keys: pl.DataFrame) -> Groups:
    if keys.height <= 1:
        return Groups(np.arange(keys.height), np.arange(keys.height), keys)
    spelt = {column.name: exact_words(column) for column in keys}
    words = [each for own in spelt.values() for each in own]
    others = selected(keys, [name for name, own in spelt.items() if not own])
    # Sorting hash and row number as one word is several times as fast as a hash table of lists.
    bits = keys.height.bit_length()
    packed = _mixed([*words, hash_keys(others)] if others.width else words)
    packed &= -1 << bits
    packed |= np.arange(keys.height)
    packed.sort()
    order = packed & ((1 << bits) - 1)
    first = run_heads(*(each.take(order) for each in words)) if words else np.False_
    first = first | changes(taken(others, order)) if others.width else first
    starts = np.flatnonzero(first)
    collided = starts[1:][(packed[starts[1:]] ^ packed[starts[1:] - 1]) >> bits == 0]
    if len(collided):
        hashes = packed >> bits
        mixed = np.flatnonzero(np.isin(hashes, hashes[collided]))
        rivals = with_arrays(taken(keys, order[mixed]), {_HASH: hashes[mixed]})
        order[mixed] = order[mixed][sort_order(rivals, ascending([_HASH, *keys.columns]))]
        starts = np.flatnonzero(changes(taken(keys, order)))
    return Groups(order, starts, taken(keys, order[starts]))


def _mixed(words: Sequence[Ints]) -> Ints:
    """Return a hash whose high bits depend on all the bits of all the words."""
    hashes = words[0] * _ODD_MULTIPLIER
    for each in words[1:]:
        hashes ^= hashes >> 32
        hashes += each
        hashes *= _ODD_MULTIPLIER
    return hashes


def peer_starts(grouped: pl.DataFrame, groups: Groups, order: Sequence[SortKey]) -> Ints:
    """Return where each run of rows that tie starts, for rows that are sorted within groups."""
    first = np.zeros(grouped.height, bool)
    if order:
        first = changes(key_frame(grouped, [key.column for key in order]))
    first[groups.starts] = True
    return np.flatnonzero(first)
