"""Columns that can be changed in place, which those of a Polars frame cannot."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tidegate.columnar.arrays import Ints, distinct, inverse, offsets, stable_order
from tidegate.columnar.frames import as_column, chained, detached, framed

_FEW_VALUES = 1024
_MOST_PIECES = 24


class Columns:
    """NumPy arrays that are written and read as frames. The first write fixes names and types."""

    def __init__(self) -> None:
        self.capacity = 0
        self._columns: dict[str, _Column | _Wide] = {}

    def resize(self, capacity: int, sources: Ints, targets: Ints) -> None:
        """Start over with room for `capacity` rows, and move those at `sources` to `targets`."""
        self.capacity = capacity
        for column in self._columns.values():
            column.arrays = [_moved(array, capacity, sources, targets) for array in column.arrays]

    def reserve(self, capacity: int) -> None:
        if capacity > self.capacity:
            self.capacity = max(capacity, 2 * self.capacity)
            for column in self._columns.values():
                column.arrays = [grown(array, self.capacity) for array in column.arrays]

    def write(self, positions: Ints, rows: pl.DataFrame) -> None:
        for series in rows:
            if series.name not in self._columns:
                kind = _Column if _is_plain(series.dtype) else _Wide
                self._columns[series.name] = kind(series, self.capacity)
            self._columns[series.name].write(positions, series)

    def read(self, positions: Ints, names: Sequence[str] | None = None) -> pl.DataFrame:
        return framed([self._columns[name].read(positions) for name in names or self._columns])

    def copy(self, sources: Ints, targets: Ints) -> None:
        for column in self._columns.values():
            for array in column.arrays:
                array[targets] = array[sources]

    def array(self, name: str) -> NDArray[Any]:
        """Return the storage of a column of plain numbers, valid until the next resize."""
        return self._columns[name].arrays[0] if self._columns else np.zeros(self.capacity, np.int64)


class _Column:
    """Values that fit a NumPy number, and marks for NULLs."""

    def __init__(self, first: pl.Series, capacity: int) -> None:
        self._name, self._type = first.name, first.dtype
        self._held_as = pl.Int64() if first.dtype.is_temporal() else first.dtype
        self.arrays = [np.zeros(capacity, self._encode(first.clear()).dtype)]

    def _encode(self, series: pl.Series) -> NDArray[Any]:
        values = series.cast(self._held_as)
        return (values.fill_null(strategy="zero") if values.has_nulls() else values).to_numpy()

    def write(self, positions: Ints, series: pl.Series) -> None:
        self.arrays[0][positions] = self._encode(series)
        if len(self.arrays) == 1 and series.has_nulls():
            self.arrays.append(np.zeros(len(self.arrays[0]), bool))
        for nulls in self.arrays[1:]:
            nulls[positions] = series.has_nulls() and series.is_null().to_numpy()

    def read(self, positions: Ints) -> pl.Series:
        values = self.arrays[0].take(positions)
        series = as_column(values, self._name).cast(self._type)
        for nulls in self.arrays[1:]:
            if len(missing := np.flatnonzero(nulls[positions])):
                series = series.scatter(missing, None)
        return series


class _Wide:
    """Other values stay in Polars, in a series that is added to, and each row has its place.

    To make a Python object of each would cost more than all else that a step does with a row.
    """

    def __init__(self, first: pl.Series, capacity: int) -> None:
        self.arrays: list[NDArray[Any]] = [np.zeros(capacity, np.uint32)]
        self._unwritten = first.clear(1)
        self._hold([self._unwritten])

    def write(self, positions: Ints, series: pl.Series) -> None:
        is_text = series.dtype == pl.String
        if is_text and len(series) > _FEW_VALUES and series.equals(self.read(positions)):
            return
        (places,) = self.arrays
        if len(self._values) > 2 * len(places) + _MOST_PIECES:
            self._hold([_joined([self._unwritten, self._values[pl.Series(places)]])])
            places[:] = np.arange(1, len(places) + 1)
        places[positions] = np.arange(len(self._values), len(self._values) + len(series))
        self._pieces.append(series.rechunk())
        self._values.append(series)
        if len(self._pieces) > _MOST_PIECES:
            self._join_newest()

    def read(self, positions: Ints) -> pl.Series:
        # Taking from one piece is ten times as fast as from several.
        if len(self._pieces) > 1 and 8 * len(positions) > max(len(self._values), _FEW_VALUES):
            self._hold([_joined(self._pieces)])
        places = self.arrays[0].take(positions)
        if self._values.dtype.is_nested() and len(self._pieces) > 1 and len(places):
            return self._piece_by_piece(places.astype(np.int64))
        return self._values[as_column(places)]

    def _piece_by_piece(self, places: Ints) -> pl.Series:
        """Polars would join all the pieces of a nested series to take one value."""
        starts = offsets(np.array([len(piece) for piece in self._pieces]))
        pieces = starts.searchsorted(places, "right") - 1
        parts = [
            self._pieces[piece][places[pieces == piece] - starts[piece]]
            for piece in distinct(pieces).tolist()
        ]
        return chained(parts)[inverse(stable_order(pieces))]

    def _join_newest(self) -> None:
        older, newest = self._pieces[: _MOST_PIECES // 2], self._pieces[_MOST_PIECES // 2 :]
        while older and len(older[-1]) <= 2 * sum(map(len, newest)):
            newest.insert(0, older.pop())
        self._hold([*older, _joined(newest)])

    def _hold(self, pieces: list[pl.Series]) -> None:
        self._pieces, self._values = pieces, chained(pieces)


def _is_plain(dtype: pl.DataType) -> bool:
    return dtype.is_integer() or dtype.is_float() or dtype.is_temporal() or dtype == pl.Boolean


def _joined(pieces: Sequence[pl.Series]) -> pl.Series:
    return detached(chained(pieces).rechunk().to_frame()).to_series()


def grown(array: NDArray[Any], size: int) -> NDArray[Any]:
    """Return the array itself if it holds `size` items, or else a longer copy, padded with 0."""
    if size <= len(array):
        return array
    longer = np.zeros(max(size, 2 * len(array)), array.dtype)
    longer[: len(array)] = array
    return longer


def _moved(array: NDArray[Any], capacity: int, sources: Ints, targets: Ints) -> NDArray[Any]:
    fresh = np.zeros(capacity, array.dtype)
    fresh[targets] = array[sources]
    return fresh
