"""The time of one live stream: a watermark for each partition, which rows and silence move."""

import json
from collections.abc import Collection, Mapping
from dataclasses import astuple, dataclass, replace

import numpy as np
import polars as pl

from tidegate.columnar.arrays import Ints
from tidegate.engines.embedded.live.outages import Outages
from tidegate.engines.embedded.progress import END_OF_TIME, NO_WATERMARK, Progress, moved
from tidegate.plan.windows import MILLISECOND, SECOND

LEAST_SILENCE = 100 * MILLISECOND
"""Rows that follow each other more closely are a queue being drained, not a silence."""
_LEAST_IDLE = SECOND


@dataclass
class _Partition:
    watermark: int = NO_WATERMARK
    spoke: int | None = None
    """When its last row arrived."""
    quiet: int = 0
    """The silence since then, or since it connected."""
    connected: bool = False
    backlog: bool = False

    @property
    def held(self) -> bool:
        return self.backlog or not self.connected


class Timeline:
    """The stream's watermark is the least of its active partitions', and never falls.

    A partition is active while it is held, and until it has been silent for its delay.
    """

    def __init__(self, delays: Mapping[str, int]) -> None:
        """`delays` are by feed."""
        self.watermark = NO_WATERMARK
        self.heard = False
        self.lag = 0
        """How far a rebuild keeps the watermark behind its partitions'."""
        self.outages = Outages()
        self._delays = delays
        self._partitions = {(feed, ""): _Partition() for feed in delays}
        self._unheard: tuple[int, int] | None = None
        self._start_round()

    @property
    def stands_still(self) -> bool:
        return all(partition.held for partition in self._partitions.values())

    def connect(self, feed: str, partitions: Collection[str], instant: int) -> None:
        before = self._partitions
        self._partitions = {key: each for key, each in before.items() if key[0] != feed}
        for name in partitions or ("",):
            known = before.get((feed, name), _Partition())
            self._partitions[feed, name] = replace(known, quiet=0, connected=True)
        if self._unheard is None:
            self._unheard, self._unheard_moves = (instant, instant), [(instant, 0)]
        if all(each.connected for each in self._partitions.values()):
            self.outages.end(instant)

    def disconnect(self, feed: str, instant: int) -> None:
        if self.watermark != NO_WATERMARK:
            self.outages.begin(instant)
        for (owner, _), partition in self._partitions.items():
            if owner == feed:
                partition.connected = partition.backlog = False

    def backlog(self, feed: str, name: str, waiting: bool) -> None:
        self._partition(feed, name).backlog = waiting

    def take(self, feed: str, name: str, marks: Ints, events: Ints, arrived: int) -> Ints:
        """Take rows that would leave these watermarks. Return the one that each of them meets."""
        partition = self._partition(feed, name)
        if self.outages.ended is not None:
            latest = max(self.watermark, *(each.watermark for each in self._partitions.values()))
            self.outages.hear(marks + self._delays[feed], latest + self._delays[feed])
        own = np.concatenate([[max(partition.watermark, self.watermark)], marks])
        np.maximum.accumulate(own, out=own)
        others = [each.watermark for each in self._active() if each is not partition]
        limit = max(min(others, default=END_OF_TIME), self.watermark)
        partition.watermark, partition.spoke, partition.quiet = int(own[-1]), arrived, 0
        self.heard = True
        self._move(np.minimum(own[1:], limit) if others else own[1:], events)
        return own[:-1]

    def tick(self, silence: int, instant: int, event: int) -> int:
        """Let time pass in the partitions that are not held, and return by how much in all."""
        passed = []
        for (feed, _), partition in self._partitions.items():
            passed.append(length := _silence_of(partition, silence, instant))
            if (reached := max(partition.watermark, self.watermark)) != NO_WATERMARK:
                limit = instant - self._delays[feed]
                partition.watermark = max(reached, min(reached + length, limit))
        self.reach(self._settled(), event)
        if self.watermark == NO_WATERMARK and self._unheard:
            since, now = self._unheard
            self._unheard = (since, now + min(passed))
            self._unheard_moves.append((now + min(passed), event))
        return min(passed)

    def follow(self, watermark: int, instant: int, event: int) -> None:
        """Keep up with another stream, if this one has nothing to say."""
        if self.until_idle() == 0:
            self.reach(min(watermark, instant - max(self._delays.values())), event)

    def reach(self, watermark: int, event: int) -> None:
        if watermark > self.watermark:
            self._move(np.array([watermark]), np.array([event]))

    def until_idle(self) -> int | None:
        """Return the silence after which no partition is active, or None while one is held."""
        if any(partition.held for partition in self._partitions.values()):
            return None
        return max(max(self._rest(key) for key in self._partitions), 0)

    def until_jump(self) -> int | None:
        """Return the silence after which a partition that holds the others back gives way."""
        if len(self._partitions) == 1:
            return None
        if self._settled() > self.watermark:
            return 0
        rests = (
            self._rest(key)
            for key, each in self._partitions.items()
            if not each.held and each.spoke is not None
        )
        return min((rest for rest in rests if rest > 0), default=None)

    def standing(self) -> Progress:
        """Describe a round in which its time did not move."""
        unheard = self._unheard if self.watermark == NO_WATERMARK else None
        return Progress(self.watermark, unheard=unheard)

    def end_round(self) -> Progress:
        progress = self.standing()
        if self._events:
            progress = moved(np.concatenate(self._marks), np.concatenate(self._events))
        if self.watermark == NO_WATERMARK and len(self._unheard_moves) > 1:
            instants, events = np.array(self._unheard_moves).T
            progress = replace(moved(instants, events[1:]), watermark=NO_WATERMARK)
        if self.watermark == NO_WATERMARK:
            progress = replace(progress, unheard=self._unheard)
        self._start_round()
        return progress

    def save(self) -> pl.DataFrame:
        partitions = [(*key, *astuple(each)) for key, each in self._partitions.items()]
        state = [self.watermark, self.heard, self._unheard, partitions, astuple(self.outages)]
        return pl.DataFrame({"timeline": [json.dumps(state)]})

    def load(self, saved: pl.DataFrame) -> None:
        self.watermark, self.heard, unheard, partitions, outages = json.loads(saved.item())
        self.outages = Outages(*outages)
        self._unheard = unheard and tuple(unheard)
        self._partitions = {(feed, name): _Partition(*rest) for feed, name, *rest in partitions}
        self._start_round()

    def _start_round(self) -> None:
        self._marks: list[Ints] = [np.array([self.watermark])]
        self._events: list[Ints] = []
        self._unheard_moves = [(self._unheard[1] if self._unheard else NO_WATERMARK, 0)]

    def _move(self, marks: Ints, events: Ints) -> None:
        if self.lag:
            marks = np.maximum(marks - self.lag, self.watermark)
        self._marks.append(marks)
        self._events.append(events)
        self.watermark = int(marks[-1])

    def _partition(self, feed: str, name: str) -> _Partition:
        if (feed, name) not in self._partitions:
            self._partitions[feed, name] = _Partition(connected=self._is_connected(feed))
        return self._partitions[feed, name]

    def _is_connected(self, feed: str) -> bool:
        return any(each.connected for key, each in self._partitions.items() if key[0] == feed)

    def _rest(self, key: tuple[str, str]) -> int:
        return max(self._delays[key[0]], _LEAST_IDLE) - self._partitions[key].quiet

    def _active(self) -> list[_Partition]:
        return [
            each
            for key, each in self._partitions.items()
            if each.held or (each.spoke is not None and self._rest(key) > 0)
        ]

    def _settled(self) -> int:
        if active := self._active():
            return min(each.watermark for each in active)
        return max(each.watermark for each in self._partitions.values())


def _silence_of(partition: _Partition, offered: int, instant: int) -> int:
    """Add to a partition's silence, and return how much of it now moves time."""
    if partition.held:
        return 0
    if partition.spoke is None:
        partition.quiet += offered
        return offered
    counted = partition.quiet if partition.quiet >= LEAST_SILENCE else 0
    since = instant - partition.spoke  # It is negative once the clock has been put back.
    partition.quiet += offered if since < 0 else min(offered, since)
    return partition.quiet - counted if partition.quiet >= LEAST_SILENCE else 0
