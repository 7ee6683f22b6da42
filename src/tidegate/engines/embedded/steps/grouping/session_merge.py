"""Merges the spans of rows and of known sessions into sessions."""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass, field

import numpy as np

from tidegate.columnar.arrays import Ints, Mask, search, stable_order
from tidegate.engines.embedded.grid import closing_time
from tidegate.frozen import frozen
from tidegate.plan.windows import MILLISECOND

LATE = -1


@frozen
class Spans:
    slots: Ints
    starts: Ints
    ends: Ints

    def __getitem__(self, which: Ints | Mask) -> "Spans":
        return Spans(self.slots[which], self.starts[which], self.ends[which])

    def __add__(self, other: "Spans") -> "Spans":
        return Spans(
            np.append(self.slots, other.slots),
            np.append(self.starts, other.starts),
            np.append(self.ends, other.ends),
        )


@frozen
class Merged:
    sessions: Spans
    """By slot, then start."""
    sealed: Mask
    """Sessions that a row found closed, though the step's own watermark may not be there yet."""
    of_known: Ints
    of_rows: Ints


def merge(known: Spans, rows: Spans, met: Ints) -> Merged:
    """Merge spans that overlap or touch, as if the rows came one by one.

    The order of arrival matters only to a row that could touch a session that was closed when it
    came. The keys of such rows are replayed in a loop; all others are merged at once.
    """
    spans = known + rows
    count, at_risk = len(known.slots), _keys_at_risk(spans, rows, met)
    if not len(at_risk):
        sessions, labels = _merge_at_once(spans)
        return Merged(sessions, np.zeros(len(sessions.slots), bool), labels[:count], labels[count:])
    replayed = np.isin(spans.slots, at_risk)
    labels = np.empty(len(replayed), np.int64)
    sessions, labels[~replayed] = _merge_at_once(spans[~replayed])
    more, sealed, more_labels = _replay(spans[replayed], met[replayed[count:]])
    labels[replayed] = np.where(more_labels == LATE, LATE, more_labels + len(sessions.slots))
    sessions, sealed = sessions + more, np.pad(sealed, (len(sessions.slots), 0))
    order = np.lexsort((sessions.starts, sessions.slots))
    labels[labels != LATE] = np.argsort(order)[labels[labels != LATE]]
    return Merged(sessions[order], sealed[order], labels[:count], labels[count:])


def _keys_at_risk(spans: Spans, rows: Spans, met: Ints) -> Ints:
    """Find the keys with a span that ends between a row's time and what that row saw closed."""
    closed_until = met + MILLISECOND
    behind = rows.starts <= closed_until
    rows, closed_until = rows[behind], closed_until[behind]
    if not len(closed_until):
        return rows.slots
    spans = spans[np.lexsort((spans.ends, spans.slots))]
    bounds = spans.slots.searchsorted(rows.slots), spans.slots.searchsorted(rows.slots, "right")
    # The row's own span is among them, so there is always one that ends after it starts.
    nearest = search(spans.ends, *bounds, rows.starts, past=False)
    return rows.slots[spans.ends[nearest] <= closed_until]


def _merge_at_once(spans: Spans) -> tuple[Spans, Ints]:
    # With starts and ends each sorted on their own, a session ends wherever an end comes before
    # the next start: there, as many spans have ended as have started.
    order = stable_order(spans.slots)
    grouped = spans[order]
    slots, starts, ends = grouped.slots, grouped.starts, grouped.ends
    same_key = slots[1:] == slots[:-1]
    if (same_key & ((starts[1:] < starts[:-1]) | (ends[1:] < ends[:-1]))).any():
        by_start = np.lexsort((starts, slots))
        order, starts, ends = order[by_start], starts[by_start], ends[np.lexsort((ends, slots))]
    first = np.ones(len(order), bool)
    first[1:] = ~same_key | (starts[1:] > ends[:-1])
    labels = np.empty(len(order), np.int64)
    labels[order] = np.cumsum(first) - 1
    return Spans(slots[first], starts[first], ends[np.roll(first, -1)]), labels


@dataclass
class _Session:
    slot: int
    start: int
    end: int
    members: list[int] = field(default_factory=list)
    sealed: bool = False


def _replay(spans: Spans, met: Ints) -> tuple[Spans, Mask, Ints]:
    """Take the spans in order. The last `len(met)` are rows, and the rest known sessions."""
    by_slot: dict[int, list[_Session]] = {}
    done: list[_Session] = []
    watermarks = [None] * (len(spans.slots) - len(met)) + met.tolist()
    columns = spans.slots.tolist(), spans.starts.tolist(), spans.ends.tolist(), watermarks
    for number, (slot, start, end, watermark) in enumerate(zip(*columns, strict=True)):
        sessions = by_slot.setdefault(slot, [])
        lower = bisect_left(sessions, start, key=lambda session: session.end)
        upper = bisect_right(sessions, end, key=lambda session: session.start)
        joined = _Session(slot, start, end, [number])
        for touched in sessions[lower:upper]:
            if watermark is not None and closing_time(touched.end) <= watermark:
                touched.sealed = True
                done.append(touched)
            else:
                joined = _joined(joined, touched)
        late = watermark is not None and closing_time(joined.end) <= watermark
        sessions[lower:upper] = [] if late else [joined]
    done += [session for sessions in by_slot.values() for session in sessions]
    labels = np.full(len(spans.slots), LATE)
    for number, session in enumerate(done):
        labels[session.members] = number
    table = np.array([(s.slot, s.start, s.end, s.sealed) for s in done], np.int64).reshape(-1, 4)
    return Spans(table[:, 0], table[:, 1], table[:, 2]), table[:, 3].astype(bool), labels


def _joined(one: _Session, other: _Session) -> _Session:
    fewer, more = sorted((one.members, other.members), key=len)
    more += fewer
    return _Session(one.slot, min(one.start, other.start), max(one.end, other.end), more)
