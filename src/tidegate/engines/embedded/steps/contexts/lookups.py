"""What an activation can look up: latest values, and the instances that it may command.

Each is brought up to an activation only when that asks, and otherwise once, at the end of a turn.
"""

from collections.abc import Callable
from functools import cache

import numpy as np
import polars as pl

from tidegate.columnar.arrays import Ints, integers
from tidegate.engines.embedded.batch import EVENT, tracking_columns
from tidegate.engines.embedded.progress import NO_WATERMARK
from tidegate.engines.embedded.state import KeyedStore, TimerIndex
from tidegate.engines.embedded.state.roster import Roster
from tidegate.engines.embedded.steps.base import Step
from tidegate.engines.embedded.steps.contexts.completeness import Complete
from tidegate.engines.embedded.steps.contexts.latest import Latest
from tidegate.engines.embedded.steps.contexts.settling import Moments, Queue, Turn
from tidegate.plan.behaviour import Pull
from tidegate.plan.contracts import Channel, Instances


class Lookup:
    """Something that the rows of a turn change, one after another."""

    def __init__(self) -> None:
        self._changes: pl.DataFrame | None = None
        self._applied = 0

    def begin(self, turn: Turn) -> None:
        self._changes, self._applied = self._changes_in(turn), 0

    def end(self) -> None:
        if self._changes is not None:
            self._catch_up(self._changes.height)
        self._changes = None

    def versions(self, moments: Moments) -> Ints:
        """Return how many of this turn's changes each moment sees."""
        if self._changes is None:
            return np.zeros(len(moments), np.int64)
        return self._seen(self._changes, moments)

    def pull(self, moments: Moments) -> Pull:
        versions: Callable[[], Ints] = cache(lambda: self.versions(moments))

        def at(index: int) -> pl.DataFrame:
            self._catch_up(int(versions()[index]))
            return self._rows(int(moments.times[index]))

        return at

    def _catch_up(self, count: int) -> None:
        if self._changes is not None and count > self._applied:
            self._apply(self._changes.slice(self._applied, count - self._applied))
            self._applied = count

    def _changes_in(self, turn: Turn) -> pl.DataFrame | None:
        raise NotImplementedError

    def _seen(self, changes: pl.DataFrame, moments: Moments) -> Ints:
        raise NotImplementedError

    def _apply(self, changes: pl.DataFrame) -> None:
        raise NotImplementedError

    def _rows(self, time: int) -> pl.DataFrame:
        raise NotImplementedError


class Values(Lookup):
    """The latest of a channel at a moment. `for_periods`, a reading at that time is too late."""

    def __init__(
        self,
        step: Step,
        name: str,
        channel: Channel,
        *,
        for_periods: bool = False,
        max_age: int | None = None,
    ) -> None:
        super().__init__()
        self._channel, self._for_periods, self._max_age = channel, for_periods, max_age
        self._complete = Complete(step, channel)
        self._latest = Latest(step.keeps(f"{name}/latest", KeyedStore()), channel)
        self._queue = Queue(step.keeps(f"{name}/waiting", TimerIndex()), channel.time)

    def _changes_in(self, turn: Turn) -> pl.DataFrame | None:
        if (rows := turn.batches[self._channel.rows].rows) is not None:
            if self._max_age:
                self._latest.forget(turn.settled_before - self._max_age, self._queue.waiting)
            rows = self._latest.placed(self._complete(rows), tracking_columns(rows))
        return self._queue.release(rows, turn)

    def _seen(self, changes: pl.DataFrame, moments: Moments) -> Ints:
        asking = Moments(moments.events, moments.times - self._for_periods)
        return Moments.of(changes, self._channel.time).before(asking)

    def _apply(self, changes: pl.DataFrame) -> None:
        self._latest.apply(changes)

    def _rows(self, time: int) -> pl.DataFrame:
        return self._latest.rows(oldest_fresh(time, self._max_age))


class Known(Lookup):
    """The instances that are declared, or were heard before an event. It waits for none."""

    def __init__(self, step: Step, name: str, instances: Instances) -> None:
        super().__init__()
        self.instances = instances
        self.roster = step.keeps(name, Roster(instances.heard.schema))
        self._known: pl.DataFrame | None = None

    def forget_declared(self) -> None:
        self.roster.forget_declared()
        self._known = None

    def _changes_in(self, turn: Turn) -> pl.DataFrame | None:
        declared = self.instances.declared
        if declared and (rows := turn.batches[declared].rows) is not None:
            self.roster.learn(rows, declared=True)
            self._known = None
        return turn.batches[self.instances.heard].rows

    def _seen(self, changes: pl.DataFrame, moments: Moments) -> Ints:
        return integers(changes[EVENT]).searchsorted(moments.events, "right")

    def _apply(self, changes: pl.DataFrame) -> None:
        if self.roster.learn(changes) is not None:
            self._known = None

    def _rows(self, time: int) -> pl.DataFrame:
        if self._known is None:
            self._known = self.roster.known()
        return self._known


def oldest_fresh(time: int, max_age: int | None) -> int:
    return NO_WATERMARK + 1 if max_age is None else time - max_age
