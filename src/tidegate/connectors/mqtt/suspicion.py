"""Tells a message that a broker will never take from an outage. On 3.1.1 both are a hang-up."""

import time
from collections.abc import Callable
from contextlib import closing

from tidegate.connectors.mqtt.dialling import Connection

_FEWEST_HANG_UPS = 3
_SHORTEST_WATCH = 0.25


class Suspicion:
    """A message is to blame if the broker keeps hanging up on it, and never on an idle client."""

    def __init__(self, patience: float) -> None:
        self._patience = patience
        self._suspect: str | None = None
        self._since, self._hang_ups = 0.0, 0

    def drop(self) -> None:
        self._suspect = None

    def is_proved(self, identity: str, lasted: float, connect: Callable[[], Connection]) -> bool:
        """Take note of a hang-up, `lasted` seconds after this message was sent alone."""
        if identity != self._suspect:
            self._since, self._hang_ups = time.monotonic(), 0
        self.drop()  # It stays so if the idle connection fails.
        with closing(connect()) as idle:
            until = time.monotonic() + min(max(2 * lasted, _SHORTEST_WATCH), self._patience)
            while (left := until - time.monotonic()) > 0:
                idle.wire.receive(left)
        self._suspect, self._hang_ups = identity, self._hang_ups + 1
        has_lasted = time.monotonic() - self._since >= self._patience
        return has_lasted and self._hang_ups >= _FEWEST_HANG_UPS
