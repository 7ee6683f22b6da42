"""Look-ups whose cost starts at a microsecond.

A round of a live run has a few rows, and goes through several tables. Each call that Polars plans
as a query, as it does for a hash, costs about as much as a thousand look-ups in a `dict`.
"""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import compress, repeat
from typing import Any

import numpy as np

from tidegate.columnar.arrays import Ints, Mask
from tidegate.engines.embedded.state.store import ABSENT

FEW_ROWS = 512
"""Up to here, looking each row up is quicker than a pass of Polars."""
MOST_RECENT = 65_536
"""How many answers are kept for that, before all are dropped."""


def looked_up(numbers: Mapping[Any, int], names: Sequence[Hashable]) -> Ints:
    """Return the number of each name, or `ABSENT`."""
    return np.fromiter(map(numbers.get, names, repeat(ABSENT)), np.int64, len(names))


class Slots:
    """Gives small numbers to names that come and go quickly, such as the cells that change."""

    def __init__(self) -> None:
        self.by_name: dict[Any, int] = {}
        self._free: list[int] = []

    def __len__(self) -> int:
        return len(self.by_name)

    def all(self) -> Ints:
        return np.fromiter(self.by_name.values(), np.int64, len(self))

    def insert(self, names: Sequence[Hashable]) -> tuple[Ints, Mask]:
        """Return the slot of each of these distinct names, and which of them are new."""
        slots = looked_up(self.by_name, names)
        new = slots == ABSENT
        if count := int(np.count_nonzero(new)):
            made = len(self) + len(self._free)
            fresh = self._free[-count:]
            del self._free[-count:]
            fresh += range(made, made + count - len(fresh))
            slots[new] = fresh
            self.by_name.update(zip(compress(names, new.tolist()), fresh, strict=True))
        return slots, new

    def remove(self, names: Iterable[Hashable]) -> None:
        self._free += map(self.by_name.pop, names)
