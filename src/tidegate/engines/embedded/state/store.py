"""The keyed store: NumPy columns behind a vectorised hash index."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tidegate.columnar.arrays import Ints, Mask
from tidegate.columnar.frames import filtered, taken
from tidegate.engines.embedded.batch import HIDDEN
from tidegate.engines.embedded.groups import equal_rows, hash_keys
from tidegate.engines.embedded.state.columns import Columns, grown

SLOT = HIDDEN + "slot"
_KEYS = HIDDEN + "keys"
ABSENT = -1
_REMOVED = -2
_SMALLEST_TABLE = 1024


class KeyedStore:
    """Gives each key a slot: a small number, fixed until the key is removed, that indexes `values`.

    Keys are frames from `key_frame`. The index is open addressing with linear probing, and all keys
    of a batch take each probe together. A hash only narrows the search: keys themselves are
    compared, and no hash is saved, as those of Polars change between its versions.
    """

    def __init__(self) -> None:
        self.values = Columns()
        self._keys = Columns()
        self._table = np.full(_SMALLEST_TABLE, ABSENT, np.int32)
        self._taken_buckets = 0
        self._hashes = np.zeros(1, np.int64)
        self._buckets = np.zeros(1, np.int64)
        self._alive = np.zeros(1, bool)
        self._slots_made = 0
        self._free = np.zeros(0, np.int64)
        self._free_count = 0

    def __len__(self) -> int:
        return self._slots_made - self._free_count

    def find(self, keys: pl.DataFrame) -> Ints:
        """Return the slot of each key, or `ABSENT`."""
        return self._find(keys, hash_keys(keys))

    def insert(self, keys: pl.DataFrame) -> tuple[Ints, Mask]:
        """Return the slot of each of these distinct keys, and which of them are new."""
        hashes = hash_keys(keys)
        slots = self._find(keys, hashes)
        new = slots == ABSENT
        if count := int(new.sum()):
            slots[new] = self._allocate(count)
            self._add(slots[new], filtered(keys, new), hashes[new])
        return slots, new

    def remove(self, slots: Ints) -> None:
        """Forget the keys in these distinct slots, except those that are already gone."""
        slots = slots[slots < self._slots_made]
        slots = slots[self._alive[slots]]
        self._table[self._buckets[slots]] = _REMOVED
        self._alive[slots] = False
        self._release(slots)

    def keys(self, slots: Ints) -> pl.DataFrame:
        return self._keys.read(slots)

    def slots(self) -> Ints:
        return np.flatnonzero(self._alive)

    def save(self) -> pl.DataFrame:
        slots = self.slots()
        if not len(slots):
            return pl.DataFrame()
        keys = self.keys(slots).to_struct(_KEYS)
        return pl.DataFrame([pl.Series(SLOT, slots), keys, *self.values.read(slots)])

    def load(self, saved: pl.DataFrame) -> None:
        if saved.is_empty():
            return
        slots, keys = saved[SLOT].to_numpy(), saved[_KEYS].struct.unnest()
        self._allocate(int(slots.max()) + 1)
        self._add(slots, keys, hash_keys(keys))
        self.values.write(slots, saved.drop(SLOT, _KEYS))
        self._release(np.flatnonzero(~self._alive[: self._slots_made]))

    def _find(self, keys: pl.DataFrame, hashes: Ints, buckets: Ints | None = None) -> Ints:
        if buckets is None:
            buckets = hashes & (len(self._table) - 1)
        slots = self._probe(hashes, buckets)
        found = slots != ABSENT
        if not found.any():
            return slots
        rows = slice(None) if found.all() else found
        same = equal_rows(filtered(keys, found), self._keys.read(slots[rows]))
        if not same.all():
            rivals = np.flatnonzero(found)[~same]
            onward = self._next(buckets[rivals])
            slots[rivals] = self._find(taken(keys, rivals), hashes[rivals], onward)
        return slots

    def _probe(self, hashes: Ints, buckets: Ints) -> Ints:
        """Move each bucket on to one that holds its hash, or is empty. Return what they hold."""
        slots = self._table.take(buckets).astype(np.int64)
        pending = np.flatnonzero(self._hold_others(slots, hashes))
        while len(pending):
            buckets[pending] = at = self._next(buckets[pending])
            slots[pending] = held = self._table.take(at)
            pending = pending[self._hold_others(held, hashes[pending])]
        return slots

    def _hold_others(self, slots: NDArray[Any], hashes: Ints) -> Mask:
        differs = self._hashes.take(slots, mode="clip") != hashes
        others: Mask = (differs & (slots != ABSENT)) | (slots == _REMOVED)
        return others

    def _next(self, buckets: Ints) -> Ints:
        return (buckets + 1) & (len(self._table) - 1)

    def _allocate(self, count: int) -> Ints:
        reused = min(count, self._free_count)
        self._free_count -= reused
        first = self._slots_made
        self._slots_made = made = first + count - reused
        self._keys.reserve(made)
        self.values.reserve(made)
        self._hashes = grown(self._hashes, made)
        self._buckets = grown(self._buckets, made)
        self._alive = grown(self._alive, made)
        freed = self._free[self._free_count : self._free_count + reused]
        return np.concatenate([freed, np.arange(first, made)])

    def _release(self, slots: Ints) -> None:
        self._free = grown(self._free, self._free_count + len(slots))
        self._free[self._free_count : self._free_count + len(slots)] = slots
        self._free_count += len(slots)

    def _add(self, slots: Ints, keys: pl.DataFrame, hashes: Ints) -> None:
        self._keys.write(slots, keys)
        self._hashes[slots] = hashes
        self._alive[slots] = True
        if 2 * (self._taken_buckets + len(slots)) > len(self._table):
            size = max(_SMALLEST_TABLE, 1 << (4 * self._slots_made).bit_length())
            self._table = np.full(size, ABSENT, np.int32)
            self._taken_buckets = 0
            slots = self.slots()
        self._place(slots)

    def _place(self, slots: Ints) -> None:
        self._taken_buckets += len(slots)
        buckets = self._hashes[slots] & (len(self._table) - 1)
        while len(slots):
            # Where several keys claim one bucket, the last write stands and the others move on.
            vacant = self._table[buckets] < 0
            self._table[buckets[vacant]] = slots[vacant]
            self._buckets[slots] = buckets
            lost = np.flatnonzero(self._table[buckets] != slots)
            slots, buckets = slots[lost], self._next(buckets[lost])
