"""Merges the ports of a key group into rounds, whose events are in the run's one order.

Each distinct place in a round gets four events. At the second, time moves to it and brings the rows
that it released elsewhere. An input row at it is the third, and what that row released the fourth.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from tidegate.columnar.arrays import Ints, integers
from tidegate.columnar.frames import with_arrays, without
from tidegate.engines.embedded.batch import EVENT, Batch
from tidegate.engines.embedded.progress import END_OF_TIME, NO_WATERMARK, moved
from tidegate.engines.embedded.state import Number
from tidegate.frozen import frozen
from tidegate.runtime.stages.inflow import Inflow
from tidegate.runtime.stages.parcels import AT, FIRST_TURN, TURN, Place

_EVENTS = 4
_START: Place = (NO_WATERMARK, FIRST_TURN)


@frozen
class Round:
    """A batch for each port. `at` and `turns` are its places, after the last one before it."""

    batches: list[Batch]
    at: Ints
    turns: Ints
    first_event: int

    @property
    def last_place(self) -> Place:
        return int(self.at[-1]), int(self.turns[-1])

    @property
    def events(self) -> Ints:
        """The event of the rows at each of its places."""
        return _events_at(self.first_event, self.turns[1:])

    def places(self, events: Ints, due: Ints | None) -> tuple[Ints, Ints]:
        """Return the place of each row that a step gave at these events.

        The whole stream has rows between this group's, so what time released is placed by `due`.
        """
        index, phase = np.divmod(np.maximum(events - self.first_event, 1), _EVENTS)
        at, turns = self.at[index + 1], self.turns[index + 1] | (phase & 1)
        if (timed := phase == 1).any():
            before = self.at[index]
            reached = at if due is None else np.maximum.accumulate(np.clip(due, before, at))
            at = np.where(timed, reached, at)
            turns = np.where(timed, np.where(at > before, FIRST_TURN, self.turns[index] | 1), turns)
        return at, turns


class Merge:
    def __init__(
        self, inflows: Sequence[Inflow], events: Number, most_rows: int, longest: int | None = None
    ) -> None:
        """The places of one round are at most `longest` apart."""
        self._inflows, self._events, self._most_rows = inflows, events, most_rows
        self._longest = longest
        self._last = _START

    def rounds(self, streams: Sequence[Iterator[pl.DataFrame]]) -> Iterator[Round]:
        """`streams` has the rows of each port, by place."""
        slices = [
            (s for rows in each for s in rows.iter_slices(self._most_rows)) for each in streams
        ]
        heads = {
            port: rows for port, each in enumerate(slices) if (rows := next(each, None)) is not None
        }
        ends = {port: each.end for port, each in enumerate(self._inflows) if each.end}
        while heads or ends:
            lasts = [(rows[AT][-1], rows[TURN][-1]) for rows in heads.values()]
            if self._longest and heads:
                lasts.append((min(rows[AT][0] for rows in heads.values()) + self._longest, 0))
            due = {port: end for port, end in ends.items() if port not in heads}
            bound = min([*lasts, *due.values()])
            taken = _take(heads, bound)
            for port in [port for port, rows in heads.items() if not rows.height]:
                if (rows := next(slices[port], None)) is None:
                    del heads[port]
                else:
                    heads[port] = rows
            if taken:
                firsts = [(rows[AT][0], rows[TURN][0]) for rows in heads.values()]
                yield self._of_rows(taken, is_cut=bound[1] == FIRST_TURN and bound in firsts)
            if ending := [port for port, end in due.items() if end == bound]:
                yield from self._of_ends(ending, bound)
                ends = {port: end for port, end in ends.items() if port not in ending}
        if any(inflow.reach > inflow.watermark for inflow in self._inflows):
            reaches = [inflow.reach for inflow in self._inflows]
            latest = max(reach for reach in reaches if reach != END_OF_TIME)
            yield self._tick((latest, FIRST_TURN), reaches)

    def _of_ends(self, ports: Sequence[int], place: Place) -> Iterator[Round]:
        """The end of a file is no silence, so time first moves as far as its rows took it."""
        inflows = list(enumerate(self._inflows))
        at = np.array([place[0]])
        marks = [each.reach if n in ports else int(each.watermarks(at)[0]) for n, each in inflows]
        if marks != [each.watermark for each in self._inflows]:
            yield self._tick(place, marks)
        self._last = max(self._last, place)
        yield self._tick(place, [END_OF_TIME if n in ports else marks[n] for n, _ in inflows])

    def _tick(self, place: Place, watermarks: Sequence[int]) -> Round:
        at, turns = (np.array([part]) for part in max(self._last, place))
        return self._round(at, turns, [np.array([mark]) for mark in watermarks], {})

    def _of_rows(self, taken: dict[int, pl.DataFrame], *, is_cut: bool) -> Round:
        """Where the rows that time released are cut, it waits for the last of them."""
        at, turns = (np.concatenate([integers(r[n]) for r in taken.values()]) for n in (AT, TURN))
        order = np.lexsort((turns, at)) if len(taken) > 1 else slice(None)
        at, turns, is_new = at[order], turns[order], np.ones(len(at), np.bool_)
        is_new[1:] = (at[1:] != at[:-1]) | (turns[1:] != turns[:-1])
        numbers = np.empty(len(at), np.int64)
        numbers[order] = np.cumsum(is_new) - 1
        shares = np.split(numbers, np.cumsum([rows.height for rows in taken.values()])[:-1])
        given = {port: (taken[port], share) for port, share in zip(taken, shares, strict=True)}
        at = at[is_new]
        reached = np.minimum(at, at[-1] - is_cut)
        watermarks = [inflow.watermarks(reached) for inflow in self._inflows]
        return self._round(at, turns[is_new], watermarks, given)

    def _round(
        self,
        at: Ints,
        turns: Ints,
        watermarks: Sequence[Ints],
        given: dict[int, tuple[pl.DataFrame, Ints]],
    ) -> Round:
        first = _EVENTS * self._events.value
        moves, events = _EVENTS * self._events.take(len(at)), _events_at(first, turns)
        batches = []
        for port, (inflow, marks) in enumerate(zip(self._inflows, watermarks, strict=True)):
            rows = None
            if port in given:
                rows, numbers = given[port]
                rows = with_arrays(without(rows, AT, TURN), {EVENT: events[numbers]})
            progress = moved(np.concatenate([[inflow.watermark], marks]), moves, inflow.lag)
            batches.append(Batch(rows, progress))
            inflow.watermark = int(marks[-1])
        before = min(self._last, (int(at[0]), int(turns[0])))
        done = Round(batches, np.append(before[0], at), np.append(before[1], turns), first)
        self._last = done.last_place
        return done


def _events_at(first: int, turns: Ints) -> Ints:
    phases = np.where(turns == FIRST_TURN, 1, 2 + (turns & 1))
    return np.arange(first, first + _EVENTS * len(turns), _EVENTS) + phases


def _take(heads: dict[int, pl.DataFrame], bound: Place) -> dict[int, pl.DataFrame]:
    """Take from each port its rows up to a place."""
    taken = {}
    for port, rows in heads.items():
        at = integers(rows[AT])
        start, stop = at.searchsorted(bound[0]), at.searchsorted(bound[0], "right")
        if count := int(start + integers(rows[TURN])[start:stop].searchsorted(bound[1], "right")):
            taken[port], heads[port] = rows.head(count), rows.slice(count)
    return taken
