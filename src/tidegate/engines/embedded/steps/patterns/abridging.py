"""Moves on the attempts of keys that have many rows kept, and leaves most of those rows unread.

Nothing of a key is settled while its first attempt is open. Until then the search needs only the
rows that threads remember and the latest few. An attempt that has joined another can sleep too:
whenever it is read again, it takes what was found on their path since.
"""

from __future__ import annotations

import numpy as np
import polars as pl

from tidegate.columnar.arrays import Ints, Mask, distinct, merged_runs, offsets, ranges, runs
from tidegate.columnar.frames import end_to_end, taken, with_arrays
from tidegate.engines.embedded.batch import HIDDEN
from tidegate.engines.embedded.state import KeyedLists
from tidegate.engines.embedded.state.timers import DUE
from tidegate.engines.embedded.steps.patterns.attempts import DECIDED, PASSED, Attempts
from tidegate.engines.embedded.steps.patterns.crowds import LONG
from tidegate.engines.embedded.steps.patterns.rounds import Compiled, Round
from tidegate.engines.embedded.steps.patterns.stretch import Stretch
from tidegate.engines.embedded.steps.patterns.threads import Threads
from tidegate.plan.patterns.references import Pick

LEAST_RATIO = 1
"""A key is abridged if it keeps over this many times the rows that would then be in hand."""
FEWEST_ROWS = 4096
"""To read fewer kept rows than this takes less time than to leave them out."""


class Abridger:
    def __init__(self, compiled: Compiled, rows: KeyedLists, threads: KeyedLists) -> None:
        self._compiled, self._rows, self._threads = compiled, rows, threads
        node = compiled.node
        read = node.references_in(condition for _, condition in node.conditions).values()
        self._behind = max([0, *(-pick.shift for pick in read if isinstance(pick, Pick))])
        self._ahead, self._memory = node.rows_ahead, compiled.conditions.memory
        self._head, self._tail = node.rows_behind + 1, max(self._behind, LONG) + self._ahead

    def suits(self, slots: Ints, fresh: Ints, watermark: int) -> Ints:
        """Return which of these keys, with so many new rows each, are worth abridging."""
        held = self._rows.counts(slots)
        if held.sum() < FEWEST_ROWS or not all(
            a.folds for a in self._compiled.conditions.aggregates
        ):
            return slots[:0]
        threads = self._threads.counts(slots)
        remembered = threads * (1 + len(self._memory) * (self._behind + 1 + self._ahead))
        is_long = held > self._head + self._tail + LEAST_RATIO * (fresh + remembered)
        long = np.flatnonzero(is_long & (threads > 0))
        if len(long) and (deadline := self._compiled.machine.deadline) is not None:
            fronts = self._rows.bounds(slots[long])[0] + self._passed(slots[long])
            long = long[self._rows.rows.array(DUE)[fronts] + deadline > watermark]
        return long if held[long].sum() >= FEWEST_ROWS else long[:0]

    def advance(
        self, slots: Ints, fresh: Ints, due: pl.DataFrame, watermark: int
    ) -> tuple[Round, Mask]:
        """Search the rows that are `due`, key by key, and add them to those that are kept.

        Also return which keys' first attempts are now decided, so that all their rows are needed.
        Rows are numbered as if all of these keys' were in hand, and `places` are those that are.
        """
        arena, (stored, stored_ends) = self._rows.rows, self._rows.bounds(slots)
        held = stored_ends - stored
        starts, total = offsets(held + fresh), int((held + fresh).sum())

        def in_arena(rows: Ints) -> Ints:
            return rows + (stored - starts)[starts.searchsorted(rows, "right") - 1]

        saved, counts = self._threads.take(slots)
        assert saved is not None
        threads = Threads.from_frame(saved, starts.repeat(counts))
        heads, tails = _spans(starts, self._head), _spans(starts + held - self._tail, self._tail)
        awake = distinct(np.concatenate([heads, tails, threads.attempts]))
        before = Attempts.read(arena.read(in_arena(awake), Attempts.columns()), awake)
        new = ranges(starts + held, fresh)
        places = distinct(
            np.concatenate([awake, new, self._named(before, threads).clip(0, total - 1)])
        )

        old_in_hand, new_in_hand = places.searchsorted(awake), places.searchsorted(new)
        sizes = np.diff(places.searchsorted(np.append(starts, total)))
        kept = arena.read(in_arena(np.delete(places, new_in_hand)), due.columns)
        rows = taken(end_to_end([kept, due]), merged_runs(sizes - fresh, fresh)[0])
        attempts = Attempts.untried(len(places))
        attempts.fates[:] = PASSED
        attempts.put(new_in_hand, Attempts.untried(len(new)))
        attempts.put(old_in_hand, before.renumbered(places.searchsorted))
        stretch = Stretch(rows, sizes, watermark, self._ahead)
        waiting = self._memory.renumbered(threads, places.searchsorted)
        round_ = Round(self._compiled, stretch, attempts, waiting, None)

        in_full = np.append(places, total).take
        after = attempts.renumbered(in_full)
        arena.write(in_arena(awake), pl.DataFrame(after.taken(old_in_hand).to_keep(awake)))
        self._rows.append(slots, fresh, with_arrays(due, after.taken(new_in_hand).to_keep(new)))
        if len(round_.waiting):
            keys = stretch.keys[round_.waiting.attempts]
            firsts, counts = runs(keys)
            waiting = self._memory.renumbered(round_.waiting, in_full)
            self._threads.append(slots[keys[firsts]], counts, waiting.to_frame(starts[keys]))
        return round_, attempts.fates[stretch.starts + self._passed(slots)] == DECIDED

    def _named(self, attempts: Attempts, threads: Threads) -> Ints:
        """Return the rows that these refer to, with the neighbours that may be read."""
        around = self._behind + 1 + self._ahead
        remembered = _spans(self._memory.rows(threads) - self._behind, around)
        return np.concatenate([remembered, _spans(attempts.rows_named() - 1, 2)])

    def _passed(self, slots: Ints) -> Ints:
        """Count the rows that each key keeps before its first attempt."""
        heads = _spans(self._rows.bounds(slots)[0], self._head)
        fates = self._rows.rows.array(HIDDEN + "fates")[heads]
        counts: Ints = np.count_nonzero(fates.reshape(len(slots), -1) == PASSED, axis=1)
        return counts


def _spans(firsts: Ints, length: int) -> Ints:
    return (firsts[:, None] + np.arange(length)).ravel()
