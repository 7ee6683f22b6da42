"""The interface of saved state, and its smallest kind."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
import polars as pl

from tidegate.columnar.arrays import Ints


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
