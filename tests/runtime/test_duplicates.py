"""`drop_duplicates`, against a plain loop."""

import numpy as np
import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st

from tidegate.runtime.records.arrivals import Arrival
from tidegate.runtime.records.duplicates import Duplicates

ROWS = st.lists(st.tuples(st.integers(0, 12), st.sampled_from(["a", "b", None])), max_size=40)


def by_a_loop(rows, delay):
    seen, reach = set(), 0
    for arrived, (time, key) in enumerate(rows):
        reach = max(reach, min(time, arrived))
        if (time, key) not in seen or time < reach - delay:
            yield time, key
        seen.add((time, key))


@settings(max_examples=60, derandomize=True, deadline=None)
@given(ROWS, st.integers(0, 5), st.integers(1, 9))
def test_what_is_dropped_depends_on_neither_batches_nor_restores(rows, delay, size):
    frame = pl.DataFrame(rows, {"ts": pl.Int64, "id": pl.String}, orient="row")
    saved, kept = Duplicates("ts", ["id"], delay).save(), []
    for start in range(0, len(rows), size):
        duplicates, batch = Duplicates("ts", ["id"], delay), frame.slice(start, size)
        duplicates.load(saved)
        kept += duplicates(Arrival(batch, None), start + np.arange(batch.height)).rows.rows()
        saved = duplicates.save()
    assert kept == list(by_a_loop(rows, delay))
