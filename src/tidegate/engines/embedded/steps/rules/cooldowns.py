"""Holds back a rule's actions for a key, for some time after it last acted."""

import numpy as np
import polars as pl

from tidegate.columnar.arrays import Ints, Mask, search
from tidegate.engines.embedded.groups import group_rows
from tidegate.engines.embedded.progress import NO_WATERMARK
from tidegate.engines.embedded.state import KeyedStore
from tidegate.engines.embedded.state.columns import grown
from tidegate.engines.embedded.steps.rules.chains import followed
from tidegate.engines.embedded.steps.rules.keys import FEWEST_TO_SWEEP


class Cooldowns:
    def __init__(self, lengths: Ints) -> None:
        """There is a length for each rule, which is 0 if it has no cooldown."""
        self.lengths = lengths
        self._store = KeyedStore()
        self._rules = np.zeros(0, np.int64)
        self._fired = np.zeros(0, np.int64)
        self._after_sweep = 0

    def held(self, rules: Ints, keys: pl.Series, times: Ints) -> Mask:
        """Return which firings come too soon. Those of one rule and key are in order of time."""
        groups = group_rows(_frame(rules, keys))
        rules, times = rules[groups.order], times[groups.order]
        slots = self._insert(groups.keys, rules[groups.starts])
        lengths, ends = self.lengths[rules], groups.starts + groups.counts

        def first_from(starts: Ints, stops: Ints, earliest: Ints) -> Ints:
            found = search(times, starts, stops, earliest, past=False)
            return np.where(found < stops, found, len(times))

        firsts = first_from(groups.starts, ends, self._fired[slots] + lengths[groups.starts])
        acting = followed(
            first_from(np.arange(len(times)) + 1, ends[groups.numbers], times + lengths), firsts
        )
        np.maximum.at(self._fired, slots[groups.numbers[acting]], times[acting])
        held = np.ones(len(times), bool)
        held[groups.order[acting]] = False
        return held

    def sweep(self, watermark: int) -> None:
        if len(self._store) >= max(FEWEST_TO_SWEEP, 2 * self._after_sweep):
            slots = self._store.slots()
            self._store.remove(slots[~self._running(slots, watermark)])
            self._after_sweep = len(self._store)

    def running(self, watermark: int) -> pl.DataFrame:
        """Return the `rule`, the `key` and when it `fired`, for each that is not yet over."""
        slots = self._store.slots()
        if not len(slots := slots[self._running(slots, watermark)]):
            return pl.DataFrame(schema={"rule": pl.Int64, "key": pl.String, "fired": pl.Int64})
        return self._store.keys(slots).hstack([pl.Series("fired", self._fired[slots])])

    def install(self, rules: Ints, keys: pl.Series, fired: Ints) -> None:
        """Take cooldowns on. Where one is running already, the later stands."""
        groups = group_rows(_frame(rules, keys))
        slots = self._insert(groups.keys, rules[groups.order[groups.starts]])
        np.maximum.at(self._fired, groups.spread(slots), fired)

    def _running(self, slots: Ints, watermark: int) -> Mask:
        return self._fired[slots] + self.lengths[self._rules[slots]] > watermark

    def _insert(self, keys: pl.DataFrame, rules: Ints) -> Ints:
        slots, new = self._store.insert(keys)
        if new.any():
            size = int(slots.max()) + 1
            self._rules, self._fired = grown(self._rules, size), grown(self._fired, size)
            self._rules[slots], self._fired[slots[new]] = rules, NO_WATERMARK
        return slots


def _frame(rules: Ints, keys: pl.Series) -> pl.DataFrame:
    return pl.DataFrame([pl.Series("rule", rules), keys.alias("key")])
