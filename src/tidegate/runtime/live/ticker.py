"""Measures silence, and says when the journal needs a tick."""

from tidegate.engines.embedded.live.timeline import LEAST_SILENCE
from tidegate.plan.windows import DAY, MILLISECOND, SECOND
from tidegate.runtime.live import marks
from tidegate.storage.entries import Mark

HEARTBEAT = 10 * SECOND
"""The most silence that goes unwritten, and so the most that a crash can take from a timer."""
_STALL = 2 * SECOND
"""A longer turn of the loop was a frozen process or a clock being set, and is no silence."""
_LEAST_SPACING = 20 * MILLISECOND


class Ticker:
    def __init__(self, now: int, *, can_stall: bool) -> None:
        self._can_stall = can_stall
        self._least_spacing = _LEAST_SPACING if can_stall else 1
        self._seen = self._ticked = now
        self._silence = 0
        self._spacing = self._least_spacing
        self._patience: int | None = None

    def observe(self, now: int, *, listening: bool) -> None:
        """`listening` says that sources had room for all the time since the last call."""
        passed, self._seen = now - self._seen, now
        if listening and passed > 0 and not (self._can_stall and passed > _STALL):
            self._silence += passed
        self._ticked = min(self._ticked, now)

    def due(self, patience: int | None) -> int:
        """Return when to tick if nothing arrives, given how much silence the steps can wait."""
        longest = HEARTBEAT if self._can_stall else DAY
        wait = longest if patience is None else min(max(patience, self._spacing), longest)
        return self._ticked + wait

    def is_stale(self) -> bool:
        """Whether enough time has passed for a round to begin with a tick."""
        return self._seen - self._ticked >= (LEAST_SILENCE if self._can_stall else 1)

    def tick(self, patience: int | None = None) -> Mark:
        """Ticks that bring no timer nearer, as while an input is disconnected, come ever slower."""
        in_vain = patience is not None and patience == self._patience
        slower = min(max(2 * self._spacing, _LEAST_SPACING), SECOND)
        self._spacing = slower if in_vain else self._least_spacing
        silence, self._silence, self._ticked = self._silence, 0, self._seen
        self._patience = patience
        return marks.tick(silence)
