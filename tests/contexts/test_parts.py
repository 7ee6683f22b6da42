"""The parts of state that change their form as they grow, against lists."""

from collections import defaultdict

import numpy as np
import polars as pl
import pytest

from tidegate.engines.embedded.state.columns import Columns
from tidegate.engines.embedded.steps.contexts import pile
from tidegate.engines.embedded.steps.contexts.pile import Pile


@pytest.mark.parametrize(
    "values",
    [
        ["", "a", "a word too long to be held in place"],
        [[], [{"n": 1}, None], [{"n": None}]],
        [{"a": [1], "b": "x"}, {"a": None, "b": None}, {"a": [], "b": ""}],
    ],
)
def test_a_column_of_wide_values_keeps_the_last_written_to_each_row(values):
    random = np.random.default_rng(3)
    words = pl.Series("word", [None, *values])
    columns, expected = Columns(), np.zeros(2000, np.int64)
    columns.reserve(len(expected))
    for count in random.choice([1, 5, 1500], 250, p=[0.7, 0.27, 0.03]):
        positions = random.integers(0, len(expected), count)
        chosen = random.integers(0, 4, count) if random.random() < 0.8 else expected[positions]
        columns.write(positions, words[chosen].to_frame())
        expected[positions] = chosen
        read = random.integers(0, len(expected), 2000 if random.random() < 0.02 else 20)
        assert columns.read(read)["word"].to_list() == words[expected[read]].to_list()


@pytest.mark.parametrize("restored", [False, True])
def test_a_pile_gives_all_the_pairs_of_a_key_together_and_in_order(monkeypatch, restored):
    monkeypatch.setattr(pile, "_MOST_LOOSE_ROWS", 100)
    monkeypatch.setattr(pile, "_PAIRS_AT_ONCE", 60)
    keys = np.random.default_rng(3).integers(0, 9, 350)
    pairs = pl.DataFrame({"key": keys, "value": [[n] * (n % 3) for n in range(len(keys))]})
    kept, expected = Pile(of_pairs=True), defaultdict(list)
    for rows in pairs.iter_slices(2):
        kept.add(rows)
    for key, value in pairs.rows():
        expected[key].append(value)
    if restored:
        saved, kept = kept.save(), Pile(of_pairs=True)
        kept.load(saved)
    portions = [portion.group_by("key").agg("value").rows() for portion in kept.take()]
    assert len(portions) > 1
    assert sorted(group for portion in portions for group in portion) == sorted(expected.items())
    assert not list(kept.take())
