"""An application under steps of load, and the 100 edge devices that it can borrow."""

import random
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass, field

LOADS = (10, 20, 30, 40, 10)
"""Requests a second, one step after another."""
DEVICES = 100
FIRST_DEVICES = 12
TICKS_A_SECOND = 50

Message = tuple[str, dict[str, float]]
"""A routing key, and a payload whose `ts` is in seconds since the start."""


@dataclass
class Record:
    """Each list holds pairs of a time and a value."""

    step: float
    requests: list[tuple[float, float]] = field(default_factory=list)
    responses: list[tuple[float, float]] = field(default_factory=list)
    devices: list[tuple[float, float]] = field(default_factory=list)
    logs: list[tuple[float, float]] = field(default_factory=list)
    actions: list[tuple[float, float]] = field(default_factory=list)

    def recoveries(self, limit_ms: float) -> list[float]:
        """Return the seconds from each rise of the load to its last slow response."""
        starts = (self.step * n for n in range(1, len(LOADS)) if LOADS[n] > LOADS[n - 1])
        slow = [time for time, ms in self.responses if ms > limit_ms]
        return [max((t - s for t in slow if s <= t < s + self.step), default=0) for s in starts]


class City:
    def __init__(self, step: float = 30, seed: int = 0) -> None:
        self.record = Record(step)
        self.duration = step * len(LOADS)
        self._random = random.Random(seed)
        self._ticks = self._messages = 0
        self._owed = 0.0
        self._borrowed = FIRST_DEVICES
        self._waiting: deque[float] = deque()
        self._working: dict[int, tuple[float, float]] = {}
        """For each busy device, when its request came and when it will be done."""
        self._busy_ticks = Counter[int]()

    @property
    def now(self) -> float:
        return self._ticks / TICKS_A_SECOND

    def scale(self, amount: int) -> None:
        self._borrowed = min(max(self._borrowed + amount, 1), DEVICES)
        self.record.actions.append((self.now, amount))

    def run_until(self, time: float) -> Iterator[Message]:
        while self.now < min(time, self.duration):
            messages = list(self._tick())
            self._messages += len(messages)
            self._ticks += 1
            yield from messages

    def _tick(self) -> Iterator[Message]:
        now, load = self.now, LOADS[int(self.now // self.record.step)]
        self._owed += load / TICKS_A_SECOND
        while self._owed >= 1:
            self._owed -= 1
            self._waiting.append(now)
            yield "Application.Request", {"ts": now}
        for device, (asked, done) in list(self._working.items()):
            self._busy_ticks[device] += 1
            if done <= now:
                del self._working[device]
                ms = round(1000 * (now - asked))
                self.record.responses.append((now, ms))
                yield "Application.Response", {"ts": now, "processing_time_ms": ms}
        for device in range(self._borrowed):
            if self._waiting and device not in self._working:
                done = now + self._random.uniform(0.9, 1.1)
                self._working[device] = self._waiting.popleft(), done
        if self._ticks % TICKS_A_SECOND == TICKS_A_SECOND - 1:
            yield from self._each_second(load)

    def _each_second(self, load: int) -> Iterator[Message]:
        for device in range(self._borrowed):
            busy = self._busy_ticks[device] / TICKS_A_SECOND
            yield f"EdgeDevice.Usage.edge-{device}", {"ts": self.now, "busy": busy}
        self.record.requests.append((self.now, load))
        self.record.devices.append((self.now, self._borrowed))
        self.record.logs.append((self.now, self._messages))
        self._busy_ticks, self._messages = Counter(), 0
