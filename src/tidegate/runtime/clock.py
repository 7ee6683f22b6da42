"""The only place where a live run learns the time."""

import time
from typing import Protocol


class Clock(Protocol):
    def now(self) -> int:
        """Return the microseconds since the epoch."""
        ...


class WallClock:
    def now(self) -> int:
        return time.time_ns() // 1_000


class VirtualClock:
    """Moves only when a test or the simulator moves it."""

    def __init__(self, start: int) -> None:
        self._now = start

    def now(self) -> int:
        return self._now

    def move_to(self, instant: int) -> None:
        self._now = max(self._now, instant)
