"""Totals of overlapping stretches of rows, such as the frames of OVER, without reading each whole.

Each way takes `states[lower:upper]` for every pair of bounds.
"""

from collections.abc import Callable

import numpy as np
import polars as pl

from tidegate.columnar.arrays import Ints, integers, owners, portions, ranges, run_heads
from tidegate.columnar.frames import (
    as_column,
    end_to_end,
    framed,
    gathered_or_null,
    places_of,
    taken,
    taken_or_null,
    with_arrays,
    without,
)
from tidegate.diagnostics import run_error
from tidegate.engines.embedded.aggregation.accumulator import Accumulator, Measure
from tidegate.engines.embedded.batch import HIDDEN
from tidegate.engines.embedded.groups import group_rows
from tidegate.functions.aggregates.forms import Whole

Way = Callable[[Accumulator, pl.DataFrame, Ints, Ints], pl.DataFrame]

MAX_GATHERED_BYTES = 256 << 20
"""Of the lists for one batch, which can grow as the square of its rows."""

_STRETCH = HIDDEN + "stretch"
_COPIED_ROWS = 2_000_000
_BYTES_BESIDE_A_VALUE = 8


def way_for(measure: Measure, *, ascending: bool) -> Way:
    """`ascending` says that neither bound ever falls from one stretch to the next."""
    if measure.folds_on_arrival:
        return Accumulator.total_ranges
    if measure.call.distinct:
        return _counted if ascending and measure.call.function.counts else _copied
    return _ranked if isinstance(measure.form, Whole) and measure.form.place else _copied


def _copied(
    accumulator: Accumulator, states: pl.DataFrame, lower: Ints, upper: Ints
) -> pl.DataFrame:
    """The way that serves any aggregate: copy out the rows of each distinct stretch."""
    starts, ends, numbers = _without_repeats(lower, upper)
    sizes, uses = ends - starts, np.bincount(numbers)
    parts, gathered = [], 0.0
    for part in portions(sizes, _COPIED_ROWS):
        copies = taken(states, ranges(starts[part], sizes[part]))
        copies = with_arrays(copies, {_STRETCH: part.start + owners(sizes[part])})
        parts.append(accumulator.total(copies, [_STRETCH]))
        gathered += _size_of_lists(parts[-1], uses[integers(parts[-1][_STRETCH])])
        if gathered > MAX_GATHERED_BYTES:
            limit = f"the limit of {MAX_GATHERED_BYTES >> 20} MiB"
            message = f"the lists that an aggregate gathers for these rows are larger than {limit}"
            raise run_error("limit", message, hint="give OVER a shorter frame, or use GROUP BY")
    totals = end_to_end(parts)
    places = places_of(integers(totals[_STRETCH]), len(starts))
    return taken_or_null(without(totals, _STRETCH), places[numbers])


def _size_of_lists(totals: pl.DataFrame, uses: Ints) -> float:
    """Return their bytes, once each row is repeated so often."""
    size = 0.0
    for lists in (each for each in totals if each.dtype == pl.List):
        counts = lists.list.len().fill_null(0).cast(pl.Int64).to_numpy()
        each_value = lists.estimated_size() / max(counts.sum(), 1) + _BYTES_BESIDE_A_VALUE
        size += each_value * (counts @ uses)
    return size


def _counted(
    accumulator: Accumulator, states: pl.DataFrame, lower: Ints, upper: Ints
) -> pl.DataFrame:
    """A value counts in the run of stretches that hold it, but not the equal one before it."""
    columns = []
    for measure in accumulator.measures:
        values = states[measure.column("0")]
        equal = group_rows(values.to_frame())
        rows, before = equal.order, np.roll(equal.order, 1)
        before[equal.starts] = -1
        if values.has_nulls():
            present = values.is_not_null().to_numpy()[rows]
            rows, before = rows[present], before[present]
        begun, ended = (_running_count(each, len(values)) for each in (lower, upper))
        first, end = np.maximum(begun[before + 1], ended[rows + 1]), begun[rows + 1]
        counts = _running_count(np.minimum(first, end), len(lower)) - _running_count(
            end, len(lower)
        )
        (name,) = measure.strands[0].start
        columns.append(as_column(counts[1:-1], name))
    return framed(columns)


def _running_count(numbers: Ints, most: int) -> Ints:
    """Return how many of the numbers are below 0, below 1, and so on to `most + 1`."""
    return np.bincount(numbers + 1, minlength=most + 2).cumsum()


def _ranked(
    accumulator: Accumulator, states: pl.DataFrame, lower: Ints, upper: Ints
) -> pl.DataFrame:
    starts, ends, numbers = _without_repeats(lower, upper)
    columns = [
        _at_place(measure, states[measure.column("0")], starts, ends).alias(measure.column("total"))
        for measure in accumulator.measures
    ]
    return taken(framed(columns), numbers)


def _at_place(measure: Measure, values: pl.Series, lower: Ints, upper: Ints) -> pl.Series:
    assert isinstance(measure.form, Whole)
    assert measure.form.place
    if values.has_nulls():
        present_before = np.append(0, values.is_not_null().to_numpy().cumsum())
        values, lower, upper = values.drop_nulls(), present_before[lower], present_before[upper]
    filled = np.flatnonzero(lower < upper)
    counts = as_column((upper - lower)[filled], "count").to_frame()
    places = counts.select_seq(measure.form.place(pl.col("count"))).to_series().to_numpy()
    below = places.astype(np.int64)
    between = np.flatnonzero(places > below)
    asked = np.append(filled, filled[between])
    ranks = values.rank("dense").to_numpy() - 1
    rows_of_ranks = np.zeros(len(ranks), np.int64)
    rows_of_ranks[ranks] = np.arange(len(ranks))
    nths = np.append(below, below[between] + 1)
    found = rows_of_ranks[_nth_least(ranks, lower[asked], upper[asked], nths)]
    answers = values[found[: len(filled)]]
    if len(between):
        low, high = answers.to_numpy()[between], values.to_numpy()[found[len(filled) :]]
        with np.errstate(all="ignore"):
            line = np.where(low == high, low, low + (places - below)[between] * (high - low))
        answers = answers.scatter(between, line)
    return gathered_or_null(answers, places_of(filled, len(lower)))


def _nth_least(numbers: Ints, lower: Ints, upper: Ints, nths: Ints) -> Ints:
    """Find it in all stretches together, one bit at a time from the top: a wavelet matrix.

    Each pass moves the numbers that lack the bit to the front, so a stretch becomes two, and the
    search goes on in the one that has the answer.
    """
    found, lacking = np.zeros_like(nths), np.zeros(len(numbers) + 1, np.int64)
    for bit in reversed(range(int(numbers.max(initial=0)).bit_length())):
        lacks = numbers & (1 << bit) == 0
        lacks.cumsum(out=lacking[1:])
        first, end = lacking.take(lower), lacking.take(upper)
        has = nths >= end - first
        found, nths = 2 * found + has, nths - has * (end - first)
        lower = first + has * (lacking[-1] + lower - 2 * first)
        upper = end + has * (lacking[-1] + upper - 2 * end)
        numbers = np.append(numbers.compress(lacks), numbers.compress(~lacks))
    return found


def _without_repeats(lower: Ints, upper: Ints) -> tuple[Ints, Ints, Ints]:
    """Return the bounds that differ from those before them, and each pair's number among these."""
    new = run_heads(lower, upper)
    return lower[new], upper[new], new.cumsum() - 1
