"""What a pattern keeps of each key: its rows from the first undecided one on, and its threads."""

from __future__ import annotations

import numpy as np
import polars as pl

from tidegate.columnar.arrays import (
    Ints,
    distinct,
    integers,
    merged_runs,
    ranges,
    runs,
)
from tidegate.columnar.frames import end_to_end, filtered, taken, with_arrays
from tidegate.engines.embedded.aggregation.accumulator import POSITION
from tidegate.engines.embedded.groups import group_rows, key_frame
from tidegate.engines.embedded.progress import Progress
from tidegate.engines.embedded.state import KeyedLists, KeyedStore, Number, TimerIndex
from tidegate.engines.embedded.state.store import ABSENT, SLOT
from tidegate.engines.embedded.state.timers import DUE
from tidegate.engines.embedded.steps.base import Step
from tidegate.engines.embedded.steps.patterns.abridging import Abridger
from tidegate.engines.embedded.steps.patterns.attempts import PASSED, Attempts
from tidegate.engines.embedded.steps.patterns.holds import Holds
from tidegate.engines.embedded.steps.patterns.matcher import Matcher
from tidegate.engines.embedded.steps.patterns.rounds import Compiled, Round
from tidegate.engines.embedded.steps.patterns.stretch import Stretch
from tidegate.engines.embedded.steps.patterns.threads import Threads
from tidegate.frozen import frozen

_MATCHES = "matches"


@frozen
class Visit:
    """The keys that are out of the store for one round. A new one has no slot yet."""

    matcher: Matcher
    slots: Ints
    counted: Ints
    fronts: Ints
    """The first undecided attempt of each, if it had one. Its deadline has a timer already."""


class Partitions:
    def __init__(self, compiled: Compiled, step: Step) -> None:
        self._compiled, self._node = compiled, compiled.node
        masks = (name for name, _ in compiled.conditions.on_arrival.values())
        self._columns = [*sorted(self._node.columns_read), *masks, DUE, POSITION]
        self._positions = step.keeps("positions", Number())
        self._keys = step.keeps("keys", KeyedStore())
        self._rows = step.keeps("rows", KeyedLists())
        self._threads = step.keeps("threads", KeyedLists())
        self._deadlines = step.keeps("deadlines", TimerIndex())
        self._holds = step.keeps("holds", Holds())
        self._abridger = Abridger(compiled, self._rows, self._threads)

    @property
    def least_hold(self) -> int:
        return self._holds.least

    def take(
        self, due: pl.DataFrame | None, progress: Progress
    ) -> tuple[Round | None, Visit | None]:
        """Match the keys that have new rows, or that time has caught up with.

        Those with long attempts have an abridged round first, which is all that most of them need.
        """
        slots = fresh = np.arange(0)
        abridged = None
        if due is not None:
            groups = group_rows(key_frame(due, self._node.keys))
            positions = self._positions.take(due.height)[groups.order]
            due = with_arrays(taken(due, groups.order), {POSITION: positions})[self._columns]
            slots, fresh = self._keys.find(groups.keys), groups.counts
        woken = self._woken(progress, slots)
        known = np.flatnonzero(slots != ABSENT)
        long = known[self._abridger.suits(slots[known], fresh[known], progress.watermark)]
        if due is not None and len(long) and not progress.ended:
            is_long = np.isin(np.arange(len(slots)), long)
            theirs = is_long.repeat(fresh)
            abridged, settled = self._abridger.advance(
                slots[long], fresh[long], filtered(due, theirs), progress.watermark
            )
            if self._node.times:
                self._holds.lower(slots[long], abridged.least_holds())
            woken = np.append(woken, slots[long[settled]])
            slots, fresh = slots[~is_long], fresh[~is_long]
            due = filtered(due, ~theirs) if len(slots) else None
        slots, fresh = np.append(slots, woken), np.append(fresh, np.zeros_like(woken))
        return abridged, self._visit(slots, fresh, due, progress) if len(slots) else None

    def put_back(self, visit: Visit) -> None:
        matcher, node = visit.matcher, self._node
        stretch, fronts = matcher.stretch, matcher.choice.fronts
        firsts = np.maximum(fronts - node.rows_behind, stretch.starts)
        needed = (firsts < stretch.ends) | ((visit.counted > 0) & node.counts_matches)
        needed &= not stretch.ended
        slots = visit.slots
        if (new := needed & (slots == ABSENT)).any():
            keys = taken(key_frame(stretch.rows, node.keys), stretch.starts[new])
            slots[new] = self._keys.insert(keys)[0]
        stored = slots != ABSENT
        matcher.attempts.fates[matcher.choice.passed] = PASSED
        if node.times:
            self._holds.set(slots[stored], matcher.least_holds()[stored])
        self._keys.remove(slots[stored & ~needed])
        if not needed.any():
            return
        if node.counts_matches:
            self._keys.values.write(slots[needed], pl.DataFrame({_MATCHES: visit.counted[needed]}))
        self._keep_rows(matcher, slots[needed], firsts[needed], stretch.ends[needed])
        self._keep_threads(matcher, slots, firsts)
        moved = (fronts < stretch.ends) & (fronts != visit.fronts)
        if (deadline := self._compiled.machine.deadline) is not None and moved.any():
            timers = {SLOT: slots[moved], DUE: stretch.due[fronts[moved]] + deadline}
            self._deadlines.push(pl.DataFrame(timers))

    def _visit(
        self, slots: Ints, fresh: Ints, due: pl.DataFrame | None, progress: Progress
    ) -> Visit:
        known, counted = slots != ABSENT, np.zeros_like(slots)
        if self._node.counts_matches:
            counted[known] = self._keys.values.array(_MATCHES)[slots[known]]
        stretch, attempts = self._in_hand(slots, fresh, due, progress.watermark)
        starts, held = stretch.starts, stretch.counts - fresh
        saved, counts = self._threads.take(slots[known])
        waiting = None if saved is None else Threads.from_frame(saved, starts[known].repeat(counts))
        fronts = starts + np.add.reduceat(attempts.fates == PASSED, starts)
        matcher = Matcher(self._compiled, stretch, attempts, waiting, fronts, counted)
        return Visit(matcher, slots, counted, np.where(fronts < starts + held, fronts, ABSENT))

    def _in_hand(
        self, slots: Ints, fresh: Ints, due: pl.DataFrame | None, watermark: int
    ) -> tuple[Stretch, Attempts]:
        known, held = slots != ABSENT, np.zeros_like(slots)
        kept, held[known] = self._rows.take(slots[known])
        frames = [frame[self._columns] for frame in (kept, due) if frame is not None]
        rows = taken(end_to_end(frames), merged_runs(held, fresh)[0]) if frames[1:] else frames[0]
        stretch = Stretch(rows, held + fresh, watermark, self._node.rows_ahead)
        attempts, places = Attempts.untried(len(stretch)), ranges(stretch.starts, held)
        if kept is not None:
            attempts.put(places, Attempts.read(kept, places))
        return stretch, attempts

    def _woken(self, progress: Progress, touched: Ints) -> Ints:
        timers = self._deadlines.pop(progress.watermark)
        if progress.ended:
            slots = self._keys.slots()
        elif timers is not None:
            slots = distinct(integers(timers[SLOT]))
        else:
            return touched[:0]
        return slots[(self._rows.counts(slots) > 0) & ~np.isin(slots, touched)]

    def _keep_rows(self, matcher: Matcher, slots: Ints, firsts: Ints, ends: Ints) -> None:
        if len(rows := ranges(firsts, ends - firsts)):
            kept = with_arrays(
                taken(matcher.stretch.rows, rows), matcher.attempts.taken(rows).to_keep(rows)
            )
            self._rows.append(slots, ends - firsts, kept)

    def _keep_threads(self, matcher: Matcher, slots: Ints, firsts: Ints) -> None:
        threads = matcher.waiting.where(~matcher.choice.passed[matcher.waiting.attempts])
        if len(threads):
            keys = matcher.stretch.keys[threads.attempts]
            starts, counts = runs(keys)
            self._threads.append(slots[keys[starts]], counts, threads.to_frame(firsts[keys]))
