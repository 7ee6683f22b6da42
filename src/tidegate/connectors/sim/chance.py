"""Random numbers that are a function of what they are for, and not of when they are drawn.

So a reading is the same at any speed, after a restart, and whatever else is simulated.
"""

from __future__ import annotations

from hashlib import blake2b

import numpy as np
from numpy.typing import NDArray

from tidegate.columnar.arrays import Ints
from tidegate.columnar.digests import GOLDEN_GAMMA, mixed
from tidegate.frozen import frozen

Floats = NDArray[np.float64]


@frozen
class Chance:
    seed: int

    def of(self, purpose: str) -> Chance:
        digest = blake2b(f"{self.seed}/{purpose}".encode(), digest_size=8).digest()
        return Chance(int.from_bytes(digest))

    def uniform(self, first: Ints, *others: Ints) -> Floats:
        """Return a number from 0 up to 1 for each combination of counters."""
        state = np.full(len(first), self.seed, np.uint64)
        for counter in (first, *others):
            state = mixed(state + counter.astype(np.uint64) * GOLDEN_GAMMA)
        return (state >> np.uint64(11)) / 2.0**53

    def below(self, count: int, first: Ints, *others: Ints) -> Ints:
        return (self.uniform(first, *others) * count).astype(np.int64)

    def drift(self, who: Ints, times: Ints, period: int) -> Floats:
        """Return a curve between -1 and 1 that moves smoothly to a new level in each period."""
        turn, part = np.divmod(times, period)
        share = (1 - np.cos(np.pi * part / period)) / 2
        before, after = self.uniform(who, turn), self.uniform(who, turn + 1)
        curve: Floats = 2 * (before + (after - before) * share) - 1
        return curve

    def chosen(self, share: float, among: int) -> NDArray[np.bool_]:
        """Mark a share of some instances: at least one, unless the share is 0."""
        ranks = self.uniform(np.arange(among)).argsort().argsort()
        marked: NDArray[np.bool_] = ranks < np.ceil(share * among)
        return marked
