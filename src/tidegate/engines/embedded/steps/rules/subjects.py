"""The values that conditions compare with constants, as NumPy arrays."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tidegate.columnar.arrays import Ints, Mask
from tidegate.engines.embedded.steps.rules.computed import Computed, Results


class Subjects(Computed):
    def __init__(self, zone: str) -> None:
        super().__init__(zone)
        self._words: defaultdict[int, dict[str, int]] = defaultdict(dict)

    def word(self, subject: int, text: str) -> int:
        """Return the number that stands for a string, where a subject is compared with it."""
        return self._words[subject].setdefault(text, len(self._words[subject]))

    def read(self, rows: pl.DataFrame) -> "Readings":
        return Readings(self(rows), self._vocabularies)

    @cached_property
    def _vocabularies(self) -> dict[int, pl.Enum]:
        return {subject: pl.Enum(list(words)) for subject, words in self._words.items()}


@dataclass(frozen=True)
class Reading:
    values: NDArray[Any]
    nulls: Mask | None
    failed: Mask | None

    def at(self, places: Ints | None) -> "Reading":
        if places is None:
            return self
        nulls, failed = (
            each if each is None else each[places] for each in (self.nulls, self.failed)
        )
        return Reading(self.values[places], nulls, failed)


class Readings:
    """The subjects of one batch. Each is converted when it is first asked for."""

    def __init__(self, results: Results, vocabularies: dict[int, pl.Enum]) -> None:
        self.values, self.causes = results.values, results.causes
        self._vocabularies = vocabularies
        self._converted: dict[int, Reading] = {}

    def __getitem__(self, subject: int) -> Reading:
        if subject not in self._converted:
            self._converted[subject] = self._convert(subject)
        return self._converted[subject]

    def failed(self, subject: int) -> Mask | None:
        causes = self.causes.get(subject)
        return None if causes is None else causes.is_not_null().to_numpy()

    def _convert(self, subject: int) -> Reading:
        column = self.values[subject]
        nulls = column.is_null().to_numpy() if column.has_nulls() else None
        if subject in self._vocabularies:
            words = column.cast(self._vocabularies[subject], strict=False).to_physical()
            # Any other string is NaN, which equals no word's number.
            values = words.to_numpy().astype(np.float64)
        else:
            values = (column if nulls is None else column.fill_null(strategy="zero")).to_numpy()
        return Reading(values, nulls, self.failed(subject))
