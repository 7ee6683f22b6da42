"""The keyed store, its lists and the timer index, against dicts and lists."""

from datetime import UTC, datetime
from decimal import Decimal

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tidegate.engines.embedded import groups
from tidegate.engines.embedded.groups import group_rows
from tidegate.engines.embedded.state import KeyedLists, KeyedStore, TimerIndex, store
from tidegate.engines.embedded.state.columns import Columns
from tidegate.engines.embedded.state.timers import DUE

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=60)
KEY_TYPES = {"name": pl.String, "number": pl.Int64}
keys = st.tuples(st.sampled_from([None, "", "a", "é", "a" * 40]), st.none() | st.integers(0, 6))


def key_frame(rows):
    return pl.DataFrame(rows, KEY_TYPES, orient="row")


def ints(values):
    return np.array(values, np.int64)


def restored(part):
    fresh = type(part)()
    fresh.load(part.save())
    return fresh


def colliding(frame):
    """Give a third of the keys the least hash, a third the greatest, and the rest their own."""
    thirds = frame["number"].fill_null(0).to_numpy() % 3
    return np.choose(thirds, [-(2**63), 2**63 - 1, frame.hash_rows().to_numpy().view(np.int64)])


@pytest.mark.parametrize("hashes", [groups.hash_keys, colliding])
@seeded
@given(st.lists(st.tuples(st.sampled_from(["put", "remove", "restore"]), st.sets(keys))))
def test_the_store_acts_like_a_dict(hashes, actions):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(store, "hash_keys", hashes)
        kept, model = KeyedStore(), {}
        for turn, (action, chosen) in enumerate(actions):
            chosen = sorted(chosen, key=repr)
            if action == "put":
                slots, new = kept.insert(key_frame(chosen))
                assert new.tolist() == [key not in model for key in chosen]
                kept.values.write(slots, pl.DataFrame({"turn": np.full(len(slots), turn)}))
                model |= dict.fromkeys(chosen, turn)
            elif action == "remove":
                slots = kept.find(key_frame(chosen))
                assert (slots >= 0).tolist() == [key in model for key in chosen]
                kept.remove(slots[slots >= 0])
                model = {key: value for key, value in model.items() if key not in chosen}
            else:
                kept = restored(kept)
            assert len(kept) == len(model)
            if model:
                slots = kept.find(key_frame(list(model)))
                assert kept.keys(slots).rows() == list(model)
                assert kept.values.read(slots)["turn"].to_list() == list(model.values())


def test_the_store_reuses_its_room_as_keys_come_and_go():
    kept = KeyedStore()
    for turn in range(200):
        slots, new = kept.insert(pl.DataFrame({"key": np.arange(3000) + turn * 3000}))
        assert new.all()
        assert slots.max() < 3000
        kept.remove(slots)


short_keys = st.tuples(
    st.sampled_from(["", "\0", "a", "a\0", "é", "twelve bytes", "twelve byteS"]), st.integers(-1, 1)
)


@pytest.mark.parametrize("mixed", [groups._mixed, lambda words: words[-1] << 63])
@seeded
@given(st.lists(keys, min_size=1) | st.lists(short_keys, min_size=1) | st.lists(keys | short_keys))
def test_rows_are_grouped_by_their_keys_and_keep_their_order(mixed, rows):
    rows = rows or [("a", 0)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(groups, "_mixed", mixed)
        grouped = group_rows(key_frame([("left out", 9), *rows]).slice(1))
    members = [part.tolist() for part in np.split(grouped.order, grouped.starts[1:])]
    assert len(members) == len(set(rows))
    assert dict(zip(grouped.keys.rows(), members, strict=True)) == {
        key: [number for number, row in enumerate(rows) if row == key] for key in rows
    }


@seeded
@given(
    st.lists(
        st.tuples(
            st.dictionaries(
                st.integers(0, 5), st.lists(st.integers(0, 30), min_size=1), min_size=1
            ),
            st.integers(0, 20),
            st.integers(1, 150),
            st.booleans(),
        ),
        max_size=12,
    )
)
def test_lists_stay_sorted_through_inserts_drops_and_moves(rounds):
    lists, model, count = KeyedLists(), {slot: [] for slot in range(6)}, 0
    every = np.arange(6)
    for added, oldest, copies, restore in rounds:
        rows = []
        for slot, times in added.items():
            own = [(time, str(count := count + 1)) for time in times * copies]
            model[slot] = sorted(model[slot] + own, key=lambda row: row[0])
            rows += own
        frame = pl.DataFrame(rows, ["time", "name"], orient="row")
        counts = ints([len(times) * copies for times in added.values()])
        positions = lists.insert(ints(list(added)), counts, frame, "time")
        assert lists.rows.read(positions).rows() == rows
        lists.drop_before(every, lists.search(every, "time", oldest, past=False))
        model = {slot: [row for row in own if row[0] >= oldest] for slot, own in model.items()}
        lists = restored(lists) if restore else lists
        held = lists.read(*lists.bounds(every))
        assert ([] if held is None else held.rows()) == [r for own in model.values() for r in own]
        assert lists.counts(every).tolist() == [len(own) for own in model.values()]


@seeded
@given(st.lists(st.lists(st.integers(0, 40)) | st.integers(0, 40) | st.none(), max_size=60))
def test_timers_come_due_in_order_and_ties_first_in_first_out(actions):
    timers, model, count = TimerIndex(), [], 0
    for action in actions:
        if action is None:
            timers = restored(timers)
        elif isinstance(action, list):
            rows = [(due, count := count + 1) for due in action]
            timers.push(pl.DataFrame(rows, {DUE: pl.Int64, "number": pl.Int64}, orient="row"))
            model += rows
        else:
            due = timers.pop(action)
            assert ([] if due is None else due.rows()) == sorted(r for r in model if r[0] <= action)
            model = [row for row in model if row[0] > action]
        assert len(timers) == len(model)


def test_a_fold_keeps_the_timer_index_small():
    timers = TimerIndex(lambda rows: rows.group_by(DUE).sum())
    for _ in range(300):
        timers.push(pl.DataFrame({DUE: np.arange(500) % 5, "count": 1}))
        assert len(timers) < 3000
    assert timers.pop(1).group_by(DUE).sum().sort(DUE).rows() == [(0, 30_000), (1, 30_000)]


@pytest.mark.parametrize(
    "series",
    [
        pl.Series([2**63 - 1, None, -(2**63)]),
        pl.Series([float("inf"), None, float("nan")]),
        pl.Series([True, None, False]),
        pl.Series(["é\0", None, ""]),
        pl.Series([b"\xff\0", None, b""]),
        pl.Series([Decimal("-1.25"), None, Decimal(10**30)], dtype=pl.Decimal(38, 2)),
        pl.Series([datetime(2024, 1, 1, 0, 0, 0, 1, UTC), None]),
        pl.Series([datetime(2024, 1, 1).date(), None]),
        pl.Series([datetime(2024, 1, 1, 5).time(), None]),
        pl.Series([[1, None], None, []]),
        pl.Series([{"at": datetime(2024, 1, 1, tzinfo=UTC), "tags": ["x"]}, None]),
        pl.Series([None, None]),
    ],
    ids=lambda series: str(series.dtype),
)
def test_columns_give_back_what_was_written(series):
    columns = Columns()
    columns.reserve(10)
    positions = np.arange(len(series))[::-1] * 2
    columns.write(positions, series.alias("x").to_frame())
    columns.reserve(100)
    assert columns.read(positions)["x"].equals(series, check_dtypes=True)
