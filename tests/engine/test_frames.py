"""The short ways of `columnar` and `groups` give what Polars' own methods give."""

from itertools import product

import numpy as np
import polars as pl
import pytest

from tidegate.columnar.frames import as_column, taken, without
from tidegate.engines.embedded.groups import hash_keys

ROWS = pl.DataFrame({"n": [3, 1, None, 7], "text": ["a", None, "", "longer than twelve bytes"]})


def test_any_few_rows_are_taken():
    for numbers in (each for count in range(4) for each in product(range(4), repeat=count)):
        assert taken(ROWS, np.array(numbers, np.int64)).rows() == [ROWS.row(n) for n in numbers]


def test_a_row_past_the_end_is_not_left_out_in_silence():
    with pytest.raises((pl.exceptions.OutOfBoundsError, IndexError)):
        taken(ROWS, np.array([3, 4]))


def test_a_change_to_a_short_column_stays_its_own():
    values = np.array([1, 2])
    as_column(values, "first").scatter(0, 9).append(pl.Series([5]))
    column = as_column(values)
    values[0] = 8
    assert (column.name, column.to_list()) == ("", [1, 2])
    assert as_column(np.zeros(1, np.float64)).dtype != as_column(np.zeros(1, np.int64)).dtype


def test_leaving_columns_out_keeps_the_frame_and_the_height():
    assert without(ROWS, "n", "text", "absent").shape == (4, 0)
    assert ROWS.columns == ["n", "text"]


@pytest.mark.parametrize("dtype", [pl.Int64, pl.Int32, pl.String])
def test_a_key_has_one_hash_alone_or_among_many(dtype):
    keys = pl.DataFrame({"key": pl.Series([None, *range(-50, 50)]).cast(dtype)})
    for _ in range(2):
        alone = np.concatenate([hash_keys(part) for part in keys.iter_slices(3)])
        assert alone.tolist() == hash_keys(keys).tolist()
