"""An idle engine steps at once. A busy one lets messages gather, in place of spinning on a few."""

import time

from tidegate.runtime.live.inlet import Haul, Inlet

_SHARE = 0.25
"""The seconds of processor time that each second earns."""
_MOST_IN_HAND = 0.05
_LONGEST_WAIT = 0.02
_GLANCE = 0.004
_LEAST_PAUSE = 0.0005
_TRICKLE = 4
_LARGE_BATCH = 8_192
_SMALLEST_WINDOW = 10
"""The fewest messages that a broker keeps in flight."""


class Pacer:
    """It counts all threads' time, since receiving and delivering also cost less in batches."""

    def __init__(self) -> None:
        self._credit = _MOST_IN_HAND
        self._wall, self._processor = time.monotonic(), time.process_time()
        self._price = 1.0

    def let_gather(self, inlet: Inlet) -> None:
        now, processor = time.monotonic(), time.process_time()
        change = (now - self._wall) * _SHARE - (processor - self._processor) * self._price
        self._credit = max(min(self._credit + change, _MOST_IN_HAND), -_MOST_IN_HAND)
        self._wall, self._processor = now, processor
        until = min(now - self._credit / _SHARE, inlet.haul.first_put + _LONGEST_WAIT)
        while now < until and not _cannot_grow(inlet.haul, now):
            time.sleep(min(until - now, _GLANCE))
            now = time.monotonic()
        # A trickle costs half: waiting would delay its messages, and gather few of them.
        self._price = 1 if inlet.haul.messages > _TRICKLE else 0.5


def _cannot_grow(haul: Haul, now: float) -> bool:
    """A source whose burst has stopped short is waiting for its acknowledgements."""
    if haul.messages >= _LARGE_BATCH or haul.is_full:
        return True
    if not haul.stored or haul.messages < _SMALLEST_WINDOW:
        return False
    spacing = (haul.last_put - haul.first_put) / haul.messages
    return now - haul.last_put > max(_SMALLEST_WINDOW * spacing, _LEAST_PAUSE)
