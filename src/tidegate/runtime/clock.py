"""The only place where a live run learns the time."""

import time
from typing import Protocol

_SMALL_STEP = 60_000_000


class Clock(Protocol):
    def now(self) -> int:
        """Return the microseconds since the epoch."""
        ...


class WallClock:
    """Waits out a small step back. A large one mends a clock that was wrong, and is followed."""

    def __init__(self, after: int = 0) -> None:
        self._last = after

    def now(self) -> int:
        now, last = time.time_ns() // 1_000, self._last
        self._last = now = last if 0 < last - now < _SMALL_STEP else now
        return now


class VirtualClock:
    """Moves only when a test or the simulator moves it."""

    def __init__(self, start: int) -> None:
        self._now = start

    def now(self) -> int:
        return self._now

    def move_to(self, instant: int) -> None:
        self._now = max(self._now, instant)
