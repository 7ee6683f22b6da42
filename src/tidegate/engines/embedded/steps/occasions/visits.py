"""The evaluations of a round, before they are given their values."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tidegate.columnar.arrays import Ints, Mask, owners, ranges, running_greatest, runs
from tidegate.columnar.frames import NO_ROW
from tidegate.diagnostics import run_error
from tidegate.engines.embedded.calendar import MAX_EDGES, Calendar
from tidegate.engines.embedded.progress import END_OF_TIME, NO_WATERMARK, Progress
from tidegate.engines.embedded.steps.occasions.memory import BEFORE, coded
from tidegate.plan.calendar import WEEK
from tidegate.plan.nodes.occasions import Occasions

AT_AN_EDGE = -2
MAX_EDGE_VISITS = 10_000_000
"""Of all keys in one round."""


class Visits(NamedTuple):
    """`row` is the subject's own, `NO_ROW` for a companion's, or `AT_AN_EDGE` of the hours."""

    subject: Ints
    place: Ints
    event: Ints
    time: Ints
    origin: Ints
    row: Ints

    @classmethod
    def joined(cls, parts: Sequence["Visits"]) -> "Visits":
        if len(parts) == 1:
            return parts[0]
        return cls(*map(np.concatenate, zip(NO_VISITS, *parts, strict=True)))

    def at(self, places: Ints) -> "Visits":
        return Visits(*(each[places] for each in self))

    def by_subject(self) -> "Visits":
        """Where one input row reaches a subject by several of its streams, the last visit does."""
        visits = self.at(np.argsort(coded(self.subject, self.place)))
        alike = np.diff([visits.subject, visits.origin, visits.time]) == 0
        is_idle = alike.all(axis=0) & (visits.row[:-1] == NO_ROW)
        return visits.at(np.flatnonzero(np.append(~is_idle, True))) if is_idle.any() else visits

    def never_back(self, clocks: Ints) -> "Visits":
        """Given visits by subject, have none come before its subject's clock."""
        times = np.maximum(self.time, clocks[self.subject])
        return self._replace(time=running_greatest(times, self.subject))


NO_VISITS = Visits(*np.zeros((6, 0), np.int64))


def at_edges(
    node: Occasions,
    visits: Visits,
    clocks: Ints,
    calendar: Calendar,
    time: tuple[int, int],
    progress: Progress,
) -> Visits:
    """Return a visit for each edge that a subject passes: before its next visit, or with `time`.

    `visits` are by subject, `clocks` are those of all subjects before them, and `time` is how far
    the stream had come before the round and after it.
    """
    before, horizon = time
    passes_one = before < horizon and calendar.at(before)[1] <= horizon
    if not (passes_one or len(visits.time)):
        return NO_VISITS
    waiting = np.arange(len(clocks) if passes_one else 0)
    last = Visits(waiting, *np.full((5, len(waiting)), END_OF_TIME))
    stops = Visits.joined([visits, last._replace(time=np.full(len(waiting), horizon))])
    stops = stops.at(np.argsort(stops.subject, kind="stable"))
    firsts = runs(stops.subject)[0]
    since, places = np.roll(stops.time, 1), np.roll(stops.place, 1)
    since[firsts], places[firsts] = clocks[stops.subject[firsts]], BEFORE
    if not len(known := np.flatnonzero((since != NO_WATERMARK) & (since < stops.time))):
        return NO_VISITS
    since, places, stops = since[known], places[known], stops.at(known)
    skips = _too_long(node, calendar.count_edges(stops.time - since))
    since = np.where(skips, stops.time - WEEK, since)
    edges, _ = calendar.edges(int(since.min()), int(stops.time.max()))
    first, end = (edges.searchsorted(each, "right") for each in (since, stops.time))
    first = np.where(skips, np.maximum(first, end - 1), first)
    owner, times = owners(end - first), edges[ranges(first, end - first)]
    events = stops.event[owner]
    if (passed := times <= horizon).any():
        events[passed] = np.minimum(events[passed], progress.reached(times[passed]))
    marks = np.full(len(owner), AT_AN_EDGE)
    return Visits(stops.subject[owner], places[owner], events, times, events, marks)


def _too_long(node: Occasions, edges: Ints) -> Mask:
    """Refuse long gaps in a file. A live run must go on, so it keeps only their last edges."""
    is_long, are_many = edges > MAX_EDGES, edges.sum() > MAX_EDGE_VISITS
    if node.bounded and (is_long.any() or are_many):
        times = f"{edges.sum():,} times at once, over all keys; the limit is {MAX_EDGE_VISITS:,}"
        if is_long.any():
            times = f"{edges.max():,} times between two rows of a key; the limit is {MAX_EDGES:,}"
        hint = "filter out stray timestamps with the input's `where`"
        raise run_error("limit", f"this alarm's hours would open or close {times}", node.span, hint)
    return edges > 0 if are_many else is_long
