"""An idle engine steps at once. A busy one lets messages gather, in place of spinning on a few."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from tidegate.runtime.live.inlet import Haul, Inlet

_SHARE = 0.25
"""The seconds of processor time that each second earns."""
_MOST_IN_HAND = 0.05
_LONGEST_WAIT = 0.02
_GLANCE = 0.002
_LARGE_BATCH = 8_192
_SMALLEST_WINDOW = 10
"""The fewest messages that a broker keeps in flight."""


class Pacer:
    def __init__(self) -> None:
        self._credit = _MOST_IN_HAND
        self._earned_until = time.monotonic()

    def let_gather(self, inlet: Inlet) -> None:
        now = time.monotonic()
        self._credit = min(self._credit + (now - self._earned_until) * _SHARE, _MOST_IN_HAND)
        self._earned_until = now
        until = now + min(-self._credit / _SHARE, _LONGEST_WAIT)
        while now < until and not _cannot_grow(inlet.haul, now):
            time.sleep(min(until - now, _GLANCE))
            now = time.monotonic()

    @contextmanager
    def charged(self) -> Iterator[None]:
        started = time.process_time()
        yield
        self._credit = max(self._credit - (time.process_time() - started), -_MOST_IN_HAND)


def _cannot_grow(haul: Haul, now: float) -> bool:
    """A source whose burst has stopped short is waiting for its acknowledgements."""
    if haul.messages >= _LARGE_BATCH or haul.is_full:
        return True
    if not haul.stored or haul.messages < _SMALLEST_WINDOW:
        return False
    spacing = (haul.last_put - haul.first_put) / haul.messages
    return now - haul.last_put > max(_SMALLEST_WINDOW * spacing, _GLANCE / 4)
