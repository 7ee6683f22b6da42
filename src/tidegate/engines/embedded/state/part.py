"""The interface of saved state, and its smallest kinds."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
import polars as pl

from tidegate.columnar.arrays import Ints, integers
from tidegate.engines.embedded.state.columns import grown


class Part(Protocol):
    def save(self) -> pl.DataFrame: ...

    def load(self, saved: pl.DataFrame) -> None:
        """Take on what `save` returned. Called on a part that has not been used."""


@dataclass
class Number:
    value: int = 0

    def take(self, count: int) -> Ints:
        """Count on, and return the numbers passed."""
        self.value += count
        return np.arange(self.value - count, self.value)

    def save(self) -> pl.DataFrame:
        return pl.DataFrame({"value": [self.value]})

    def load(self, saved: pl.DataFrame) -> None:
        self.value = saved.item()


class Counts:
    """A number for each slot of a keyed store, which is 0 until it is set."""

    def __init__(self) -> None:
        self._values = np.zeros(0, np.int64)

    def __getitem__(self, slots: Ints) -> Ints:
        self._values = grown(self._values, int(slots.max(initial=-1)) + 1)
        return self._values[slots]

    def __setitem__(self, slots: Ints, values: Ints | int) -> None:
        self._values = grown(self._values, int(slots.max(initial=-1)) + 1)
        self._values[slots] = values

    def save(self) -> pl.DataFrame:
        return pl.DataFrame({"count": self._values.copy()})

    def load(self, saved: pl.DataFrame) -> None:
        self._values = integers(saved["count"]).copy()
