"""Where one device's commands wait: in one lane that all targets share, or in a lane each."""

from collections.abc import Collection
from functools import partial

import numpy as np
import polars as pl

from tidegate.columnar.arrays import Ints, Mask
from tidegate.columnar.frames import filtered
from tidegate.runtime.dispatch.guards import Holds
from tidegate.runtime.dispatch.records import QUEUED
from tidegate.storage.controls import Hold
from tidegate.storage.outbox import PARCEL_ROWS, Lane, Outbox
from tidegate.storage.outbox_targets import Numbered, TargetQueues

_A_TARGETS_TURN = 64


class CommandQueues:
    """An edit can change which kind of lane a device has, so both are always read."""

    def __init__(self, outbox: Outbox, owner: str, holds: Holds) -> None:
        self._outbox, self._shared, self._holds = outbox, Lane(owner), holds
        self._own = TargetQueues(outbox.database, owner, QUEUED)
        self._inherited = 0, 0
        self._swept: tuple[list[Hold], int] = [], 0
        """The holds for which the lanes were last gone through, and up to which number."""

    def start(self) -> list[Lane]:
        """Return the lanes in which an earlier process left commands."""
        self._inherited = self._outbox.added(self._shared), self._own.last_number() + 1
        own = (Lane(self._shared.owner, target) for target in self._own.targets())
        return [*self._outbox.lanes(self._shared.owner), *own]

    def are_inherited(self, lane_name: str, numbers: Ints) -> Mask:
        return numbers < self._inherited[bool(lane_name)]

    def add_shared(self, commands: pl.DataFrame, arrived: int) -> list[Lane]:
        self._outbox.add(self._shared, commands, arrived)
        return [self._shared]

    def add_apart(self, commands: pl.DataFrame, arrived: int) -> list[Lane]:
        self._own.add(commands, commands["target"], commands["expires"], arrived)
        targets = dict.fromkeys(commands["target"].to_list())
        return [Lane(self._shared.owner, target) for target in targets]

    def head(self, lane: Lane) -> Numbered | None:
        if lane.name:
            return self._own.head(lane.name, _A_TARGETS_TURN)
        if (waiting := self._outbox.head(lane)) is None:
            return None
        return waiting.rows, np.arange(waiting.first, waiting.first + waiting.rows.height)

    def remove(self, lane: Lane, numbers: Ints) -> bool:
        """Drop the first of a lane, in a transaction. Return whether any are left."""
        if not lane.name:
            return self._outbox.remove(lane, len(numbers))
        self._own.remove(numbers.tolist())
        return self._own.has(lane.name)

    def backlog(self) -> tuple[int, int | None]:
        both = self._outbox.backlog(self._shared.owner), self._own.backlog()
        instants = (oldest for _, oldest in both if oldest is not None)
        return sum(count for count, _ in both), min(instants, default=None)

    def withdraw(self, now: int, holds: list[Hold], spared: Collection[str]) -> Numbered | None:
        """Take some that have expired or are held out of the targets' lanes, in a transaction."""
        for search in (partial(self._own.due_by, now, PARCEL_ROWS), partial(self._held, holds)):
            if found := search():
                commands, numbers = found
                is_taken = ~commands["target"].is_in(list(spared))
                if is_taken.any():
                    numbers = numbers[is_taken.to_numpy()]
                    self._own.remove(numbers.tolist())
                    return filtered(commands, is_taken), numbers
        return None

    def _held(self, holds: list[Hold]) -> Numbered | None:
        before = self._swept
        reached = before[1] if holds == before[0] else 0
        self._outbox.database.on_rollback(lambda: setattr(self, "_swept", before))
        self._swept = holds, reached
        if not holds or (page := self._own.after(reached, PARCEL_ROWS)) is None:
            return None
        commands, numbers = page
        self._swept = holds, int(numbers[-1])
        is_held = self._holds.reasons(commands, holds).is_not_null()
        return filtered(commands, is_held), numbers[is_held.to_numpy()]
