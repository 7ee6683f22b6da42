"""The radix sort against Polars' own."""

from decimal import Decimal

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tidegate.engines.embedded import sorting
from tidegate.plan.nodes import SortKey

COLUMNS = {
    "text": (pl.String, st.text("a\0é", max_size=12)),
    "long": (pl.String, st.text("ab", max_size=2).map(lambda text: "x" * 70 + text)),
    "whole": (pl.Int64, st.integers(-(2**63), 2**63 - 1) | st.integers(-2, 2)),
    "real": (pl.Float64, st.floats() | st.sampled_from([0.0, -0.0, -float("nan")])),
    "truth": (pl.Boolean, st.booleans()),
    "exact": (pl.Decimal(10, 1), st.sampled_from([Decimal("-1.5"), Decimal("0.1"), Decimal(7)])),
    "array": (pl.List(pl.Int64), st.lists(st.integers(0, 1), max_size=2)),
}
rows = st.tuples(*(st.none() | values for _, values in COLUMNS.values()))
keys = st.builds(SortKey, st.sampled_from(list(COLUMNS)), st.booleans(), st.booleans())


@settings(derandomize=True, database=None, deadline=None, max_examples=200)
@given(st.lists(rows, min_size=2), st.lists(keys, min_size=1, max_size=3))
def test_rows_sort_as_in_polars(rows, order):
    frame = pl.DataFrame(rows, {name: dtype for name, (dtype, _) in COLUMNS.items()}, orient="row")
    expected = frame.with_row_index().sort(
        [key.column for key in order],
        descending=[key.descending for key in order],
        nulls_last=[not key.nulls_first for key in order],
        maintain_order=True,
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sorting, "FEWEST_FOR_RADIX", 0)
        assert sorting.sort_order(frame, order).tolist() == expected["index"].to_list()
