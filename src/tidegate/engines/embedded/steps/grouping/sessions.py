"""Finds each row's session, and holds the row until the session closes."""

from collections.abc import Callable, Sequence

import numpy as np
import polars as pl

from tidegate.columnar.arrays import Ints, distinct, integers, runs, stable_order
from tidegate.columnar.frames import filtered, stacked, taken, with_arrays, without
from tidegate.engines.embedded.aggregation.accumulator import END, START
from tidegate.engines.embedded.batch import HIDDEN, untracked, watermarks_met
from tidegate.engines.embedded.grid import closing_time
from tidegate.engines.embedded.groups import group_rows, key_frame
from tidegate.engines.embedded.state import KeyedLists, KeyedStore, TimerIndex
from tidegate.engines.embedded.state.store import SLOT
from tidegate.engines.embedded.state.timers import DUE
from tidegate.engines.embedded.steps.base import Step
from tidegate.engines.embedded.steps.grouping.session_merge import LATE, Merged, Spans, merge

_SIZE = HIDDEN + "size"
_SESSION = HIDDEN + "session"
TIME = HIDDEN + "time"

Fold = Callable[[pl.DataFrame, Sequence[str]], pl.DataFrame]


class Sessions:
    """For each key, its open sessions in order, and their rows in order of time.

    Given `fold`, which combines the rows that agree on the named columns, a session that stays
    open is kept as its partial result.
    """

    def __init__(
        self, step: Step, gap: int, keys: Sequence[str], time: str, fold: Fold | None = None
    ) -> None:
        self._step, self._gap, self._keys, self._time, self._fold = step, gap, keys, time, fold
        self._store = step.keeps("session keys", KeyedStore())
        self._spans = step.keeps("sessions", KeyedLists())
        self._rows = step.keeps("session rows", KeyedLists())
        self._timers = step.keeps("session timers", TimerIndex())

    def advance(self, rows: pl.DataFrame | None, watermark: int) -> pl.DataFrame | None:
        """Take rows. Return those of the sessions that closed, with `START`, `END` and `DUE`."""
        row_slots = times = met = np.zeros(0, np.int64)
        if rows is not None and rows.height:
            groups = group_rows(key_frame(rows, self._keys))
            row_slots = groups.spread(self._store.insert(groups.keys)[0])
            times, met = integers(rows[self._time]), watermarks_met(rows)
        due = self._timers.pop(watermark)
        slots = distinct(row_slots if due is None else np.append(row_slots, integers(due[SLOT])))
        if not len(slots):
            return None
        held, counts = self._spans.take(slots)
        starts, ends, sizes = (
            np.zeros(0, np.int64) if held is None else integers(held[name])
            for name in (START, END, _SIZE)
        )
        known = Spans(np.repeat(slots, counts), starts, ends)
        merged = merge(known, Spans(row_slots, times, times + self._gap), met)
        fresh = None
        if rows is not None and rows.height:
            fresh = with_arrays(
                without(rows, TIME, *self._keys), {_SESSION: merged.of_rows, TIME: times}
            )
            fresh = untracked(self._step.without_late(fresh, merged.of_rows == LATE))
        closed = self._settle(merged, known, sizes, fresh, watermark)
        self._store.remove(slots[self._spans.counts(slots) == 0])
        return closed

    def _settle(
        self, merged: Merged, known: Spans, sizes: Ints, fresh: pl.DataFrame | None, watermark: int
    ) -> pl.DataFrame | None:
        spans = merged.sessions
        closes = merged.sealed | (closing_time(spans.ends) <= watermark)
        # Rows that cannot be folded stay where they are until a session of their key closes.
        recalled = np.full(len(sizes), self._fold is not None)
        recalled |= np.isin(known.slots, spans.slots[closes])
        held, _ = self._rows.take(distinct(known.slots[recalled]))
        if held is not None:
            sessions = np.repeat(merged.of_known[recalled], sizes[recalled])
            held = with_arrays(held, {_SESSION: sessions})
        rows = stacked([held, fresh])
        counts = np.zeros(len(closes), np.int64)
        np.add.at(counts, merged.of_known[~recalled], sizes[~recalled])
        closed = None
        if rows is not None:
            leaving = closes[integers(rows[_SESSION])]
            closed = self._labelled(filtered(rows, leaving), spans)
            counts += np.bincount(
                self._hold(filtered(rows, ~leaving), spans), minlength=len(counts)
            )
        self._keep_open(spans, counts, np.flatnonzero(~closes))
        return closed

    def _labelled(self, rows: pl.DataFrame, spans: Spans) -> pl.DataFrame:
        sessions = integers(rows[_SESSION])
        ends = spans.ends[sessions]
        bounds = {START: spans.starts[sessions], END: ends, DUE: closing_time(ends)}
        keys = map(pl.Series.alias, self._store.keys(spans.slots[sessions]), self._keys)
        return with_arrays(without(rows, _SESSION, TIME), bounds).hstack(list(keys))

    def _hold(self, rows: pl.DataFrame, spans: Spans) -> Ints:
        """Store rows of open sessions. Return the session of each row stored."""
        if not rows.height:
            return np.zeros(0, np.int64)
        if self._fold is not None:
            rows = self._fold(rows, [_SESSION])
            rows = with_arrays(rows, {TIME: spans.starts[integers(rows[_SESSION])]})
        sessions = integers(rows[_SESSION])
        order = stable_order(sessions)
        slots = spans.slots[sessions[order]]
        first, counts = runs(slots)
        self._rows.insert(slots[first], counts, taken(without(rows, _SESSION), order), TIME)
        return sessions

    def _keep_open(self, spans: Spans, sizes: Ints, still_open: Ints) -> None:
        if not len(still_open):
            return
        spans = spans[still_open]
        first, counts = runs(spans.slots)
        kept = {START: spans.starts, END: spans.ends, _SIZE: sizes[still_open]}
        self._spans.append(spans.slots[first], counts, pl.DataFrame(kept))
        timers = {SLOT: spans.slots[first], DUE: closing_time(spans.ends[first])}
        self._timers.push(pl.DataFrame(timers))
