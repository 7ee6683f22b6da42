"""The latest value of each instance, by event time."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from tidegate.columnar.arrays import Ints, integers, inverse, is_ascending
from tidegate.columnar.frames import filtered, selected, taken, with_arrays
from tidegate.engines.embedded.groups import group_rows, key_frame
from tidegate.engines.embedded.progress import NO_WATERMARK
from tidegate.engines.embedded.sorting import ascending, sort_order
from tidegate.engines.embedded.state import KeyedStore, TimerIndex
from tidegate.engines.embedded.state.store import ABSENT, SLOT
from tidegate.plan.contracts import WITHDRAWS, Channel
from tidegate.plan.polars_types import no_rows

_FEWEST_SWEPT = 1024


class Latest:
    """Rows find their slots as they come, and may be applied later. Of two that tie, the later."""

    def __init__(self, store: KeyedStore, channel: Channel, shown: Sequence[str] = ()) -> None:
        """`shown` are the columns to give, if not all."""
        self._store, self._keys, self._time = store, channel.keys, channel.time
        schema = channel.rows.schema
        self._values = [name for name in schema.names if name not in channel.keys]
        self._shown = [name for name in shown or schema.names if name != WITHDRAWS]
        self._withdraws = channel.withdraws
        self._nothing = no_rows(schema.select(self._shown))
        self._by_key = np.zeros(0, np.int64)
        self._given: pl.DataFrame | None = None
        self._oldest_given = NO_WATERMARK
        self._left_by_sweep = 0

    def placed(self, rows: pl.DataFrame, keep: Sequence[str] = ()) -> pl.DataFrame:
        """Return the rows with a slot in place of their keys."""
        keys = key_frame(rows, self._keys)
        slots = self._store.find(keys)
        if len(new := np.flatnonzero(slots == ABSENT)):
            groups = group_rows(taken(keys, new))
            # With slots in the order of their keys, a sample reads memory from end to end.
            order = sort_order(groups.keys, ascending(keys.columns))
            made = self._store.insert(taken(groups.keys, order))[0][inverse(order)]
            self._store.values.write(made, taken(rows[self._values], new[groups.first_rows]))
            self._store.values.array(self._time)[made] = NO_WATERMARK
            slots[new] = groups.spread(made)
        return with_arrays(rows[[*self._values, *keep]], {SLOT: slots})

    def apply(self, placed: pl.DataFrame | None) -> None:
        if placed is None or not placed.height:
            return
        if not is_ascending(times := integers(placed[self._time])):
            placed = taken(placed, np.argsort(times, kind="stable"))
        held = self._store.values.array(self._time).take(integers(placed[SLOT]))
        placed = filtered(placed, integers(placed[self._time]) >= held)
        self._store.values.write(integers(placed[SLOT]), selected(placed, self._values))
        self._given = None

    def rows(self, since: int = NO_WATERMARK + 1) -> pl.DataFrame:
        """Return those no older than `since`, by key: the same frame, while they are the same."""
        if self._given is None or self._oldest_given < since:
            slots = self._slots_by_key()
            times = self._store.values.array(self._time).take(slots)
            fresh = times >= since
            if self._withdraws and len(slots):
                fresh &= ~self._store.values.read(slots, [WITHDRAWS])[WITHDRAWS].to_numpy()
            if not fresh.all():
                slots, times = slots[fresh], times[fresh]
            self._oldest_given = int(times.min(initial=-NO_WATERMARK))
            self._given = self._read(slots)
        return self._given

    def forget(self, before: int, waiting: TimerIndex) -> None:
        """Free those that are older, and for which no row waits. It looks when they double."""
        if len(self._store) < max(2 * self._left_by_sweep, _FEWEST_SWEPT):
            return
        slots = self._store.slots()
        stale = slots[self._store.values.array(self._time).take(slots) < before]
        if len(waiting):
            stale = stale[~np.isin(stale, integers(waiting.save()[SLOT]))]
        self._store.remove(stale)
        self._left_by_sweep, self._by_key = len(self._store), slots[:0]

    def _slots_by_key(self) -> Ints:
        if len(self._by_key) != len(self._store):
            slots = self._store.slots()
            keys = self._store.keys(slots)
            self._by_key = slots[sort_order(keys, ascending(keys.columns))]
        return self._by_key

    def _read(self, slots: Ints) -> pl.DataFrame:
        if not len(slots):
            return self._nothing
        rows = self._store.values.read(slots, [n for n in self._shown if n not in self._keys])
        if rows.width == len(self._shown):
            return rows
        keys = zip(self._store.keys(slots), self._keys, strict=True)
        return rows.hstack([column.alias(name) for column, name in keys])[self._shown]
