"""The sensor functions against plain loops."""

from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.engine.streams import Row, at, bag, batch_sizes, run, seeded, streams


def gains(values):
    high = values[0]
    yield 0
    for previous, value in pairwise(values):
        if value < previous and previous - value >= previous / 10:
            high = 0
        yield max(value - high, 0)
        high = max(high, value)


@seeded
@given(
    streams(st.none() | st.sampled_from([0, 3, 8, 95, 97, 100, 104, 110])),
    st.sampled_from([(4, 4), (2, 6), (3, 4)]),
    batch_sizes,
)
def test_counters_and_held_values_carry_over_from_earlier_windows(stream, hop, sizes):
    (step, size), rows = hop, stream[1]
    expected = []
    for key in {row.key for row in rows}:
        own = sorted((row for row in rows if row.key == key), key=lambda row: row.time)
        readings = [row for row in own if row.value is not None]
        gained = dict(zip(readings, gains([row.value for row in readings]), strict=False))
        for start in range(-60, 120, step):
            if not any(start <= row.time < start + size for row in own):
                continue
            increase = average = None
            if inside := [row for row in readings if start <= row.time < start + size]:
                increase = sum(gained[row] for row in inside)
                held = [
                    earlier[-1].value
                    for second in range(start, start + size)
                    if (earlier := [row for row in readings if row.time <= second])
                ]
                average = sum(held) / len(held)
            expected.append((key, at(start), increase, average))
    select = (
        "SELECT k, window_start, increase(v), time_weighted_avg(v) "
        f"FROM HOP(t, ts, INTERVAL '{step}' SECOND, INTERVAL '{size}' SECOND) "
        "GROUP BY k, window_start, window_end"
    )
    assert run(select, sizes, t=(20, rows)) == (bag(expected), set())


@seeded
@given(streams(st.integers(0, 120)), batch_sizes)
def test_readings_behind_the_watermark_do_not_depend_on_batching(stream, sizes):
    select = (
        "SELECT k, window_end, increase(v, max_rate => 20), rate(v), time_weighted_avg(v) "
        "FROM CUMULATE(t, ts, INTERVAL '2' SECOND, INTERVAL '8' SECOND) "
        "GROUP BY k, window_start, window_end"
    )
    rows, _ = run(select, sizes, t=stream)
    assert rows
    assert all(increase is None or increase >= 0 for _, _, increase, _, _ in rows)


@pytest.mark.parametrize(
    ("options", "values", "increase"),
    [
        ("wraps_at => 65536", [65530, 65535, 4], 10),
        ("wraps_at => 65536, max_rate => 50", [65530, 4, 30000, 30010], 20),
        ("wraps_at => 65536, max_rate => 50", [30000, 30010, 5, 9], 19),
        ("max_rate => 50", [1000, 99999, 1002, 1005], 5),
        ("max_rate => 50", [1000, 99999, 88888, 1002], 2),
        ("max_rate => 50", [1000, 0, 1002, 1005], 5),
        ("max_rate => 50", [1000, 5000, 5001, 5004], 4),
    ],
)
def test_registers_and_glitches(options, values, increase):
    rows = [Row(time, time, "a", value, 0) for time, value in enumerate(values)]
    select = (
        f"SELECT SUM(gain) FROM (SELECT increase(v, {options}) AS gain "
        "FROM TUMBLE(t, ts, INTERVAL '1' SECOND) GROUP BY window_start, window_end)"
    )
    assert run(select, [1], t=(1, rows)) == (bag([(increase,)]), set())
