"""Makes a hopping window cost two partial results for each key, however many hops it has.

Windows are numbered, and cut into laps that have as many as a row can be in. A row's windows are
then the end of one lap and the start of the next. Running totals over the ends, and backwards over
the starts, give partial results whose windows do not overlap.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl

from tidegate.columnar.arrays import Ints, stable_order
from tidegate.columnar.frames import end_to_end, selected, taken, with_arrays
from tidegate.engines.embedded.aggregation.accumulator import Accumulator
from tidegate.engines.embedded.batch import HIDDEN
from tidegate.engines.embedded.groups import group_rows, key_frame

Partials = tuple[pl.DataFrame, Ints, Ints]
"""States, and the first and the last window of each."""

FEW_HOPS = 6
"""With no more windows than this for a row, copying it into each is quicker."""
_SHARED_EDGE = HIDDEN + "shared edge"


def without_overlaps(
    lap: int, accumulator: Accumulator, keys: Sequence[str], partials: Partials, first_open: int
) -> Partials:
    """Return others that give each window the same total, in order of their first window.

    The start of a lap that is still open waits as it is, since more may come.
    """
    states, first, last = partials
    turns = last // lap * lap
    crossing = np.flatnonzero(first < turns)
    rows = np.append(np.arange(len(first)), crossing)
    first, last = np.append(first, turns[crossing]), np.append(last, last[crossing])
    last[crossing] = turns[crossing] - 1
    ends_lap, waits = (last + 1) % lap == 0, first >= first_open
    ending, other = np.flatnonzero(ends_lap & ~waits), np.flatnonzero(~ends_lap & ~waits)
    forwards, firsts, lasts = _running(
        (taken(states, rows[ending]), first[ending], last[ending]), lap, accumulator, keys
    )
    backwards, lasts_negated, firsts_negated = _running(
        (taken(states, rows[other]), -last[other], -first[other]), lap, accumulator, keys
    )
    first = np.concatenate([firsts, -firsts_negated, first[waits]])
    last = np.concatenate([lasts, -lasts_negated, last[waits]])
    states = end_to_end([forwards, backwards, taken(states, rows[waits])])
    order = np.argsort(first, kind="stable")
    return taken(states, order), first[order], last[order]


def _running(
    partials: Partials, lap: int, accumulator: Accumulator, keys: Sequence[str]
) -> Partials:
    """Of those that share their last window, each takes in the earlier and ends at the next."""
    states, first, last = partials
    if not states.height:
        return partials
    keys = [*keys, *accumulator.kept_arguments]
    order = stable_order(lap - (last - first))
    placed = with_arrays(states, {_SHARED_EDGE: last})
    groups = group_rows(taken(key_frame(placed, [_SHARED_EDGE, *keys]), order))
    order = order[groups.order]
    states, first, last = taken(states, order), first[order], last[order]
    ends = np.roll(first, -1) - 1
    finals = groups.ends - 1
    ends[finals] = last[finals]
    kept = np.flatnonzero(first <= ends)
    totals = accumulator.total_ranges(states, groups.starts[groups.numbers[kept]], kept + 1)
    columns = [*taken(selected(states, keys), kept), *totals]
    return pl.DataFrame(columns), first[kept], ends[kept]
