"""How the outbox stores rows, and how much it writes for them."""

from contextlib import closing

import polars as pl
import pytest

from tidegate.storage.outbox import Lane, Outbox

LANE = Lane("output a")


def rows_of(height, text="a short text"):
    return pl.DataFrame({f"column {n}": [text] * height for n in range(16)})


@pytest.mark.parametrize("rows", [rows_of(1), rows_of(2, "long" * 5000), rows_of(100)])
def test_a_parcel_of_any_size_is_read_by_the_next_process(tmp_path, rows):
    with closing(Outbox(tmp_path / "outbox")) as outbox, outbox.transaction():
        outbox.add(LANE, rows, 0)
    with closing(Outbox(tmp_path / "outbox")) as outbox:
        assert outbox.head(LANE).rows.equals(rows)


def test_parcels_of_one_row_share_pages(tmp_path):
    with closing(Outbox(tmp_path / "outbox")) as outbox, outbox.transaction():
        for _ in range(100):
            outbox.add(LANE, rows_of(1), 0)
        assert outbox.size < 100 * 1500
