"""The stretches of a stream's time that were skipped while it was cut off.

Time stands still in an outage, and the first fresh row then makes it jump. No device could be heard
in between, so that jump is no one's silence.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from tidegate.columnar.arrays import Ints
from tidegate.plan.windows import SECOND

_SHORTEST = SECOND
_REMEMBERED = 64


@dataclass
class Outages:
    began: int | None = None
    ended: int | None = None
    """These two are by the wall clock, and last until the jump."""
    skipped: list[list[int]] = field(default_factory=list)

    def begin(self, instant: int) -> None:
        """One that had no row after it goes on, without the time that silence has moved since."""
        if self.began is None:
            self.began = instant
        elif self.ended is not None:
            self.began, self.ended = instant - (self.ended - self.began), None

    def end(self, instant: int) -> None:
        if self.began is not None and self.ended is None:
            is_long = instant - self.began >= _SHORTEST
            self.began, self.ended = (self.began, instant) if is_long else (None, None)

    def hear(self, times: Ints, latest: int) -> None:
        """Rows from the outage's first half may be a backlog, which leaves nothing to skip."""
        assert self.began is not None
        assert self.ended is not None
        if len(fresh := np.flatnonzero(times >= (self.began + self.ended) // 2)):
            start = int(times[: fresh[0]].max(initial=latest))
            end = min(int(times[fresh[0]]), start + self.ended - self.began)
            if end - start >= _SHORTEST:
                self.skipped = [*self.skipped[1 - _REMEMBERED :], [start, end]]
            self.began = self.ended = None


def after(times: Ints, lengths: Ints, skipped: Iterable[list[int]]) -> Ints:
    """Return when these lengths of time have passed, without the stretches, sorted by start."""
    due, counted = times + lengths, times
    for start, end in skipped:
        due = due + np.where(due > start, np.maximum(end - np.maximum(counted, start), 0), 0)
        counted = np.maximum(counted, end)
    return due
