"""Time in a state, and windows from a timetable, against a loop over the quarters of an hour."""

from collections import defaultdict
from datetime import UTC, datetime, timedelta
from random import Random
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.cases.harness import Query, compile_sql
from tests.engine.streams import at, bag, batch_sizes, run, seeded, streams
from tests.partitioning.groups import agreed, keyed
from tidegate.optimizer import optimize

QUARTER = timedelta(minutes=15)
DAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
STATES = ("RUN", "IDLE", "FAULT")
CHANGES_OF_THE_CLOCKS = [
    ("Europe/Berlin", datetime(2024, 3, 31, tzinfo=UTC)),
    ("Europe/Berlin", datetime(2024, 10, 27, tzinfo=UTC)),
    ("America/Santiago", datetime(2024, 9, 8, tzinfo=UTC)),
    ("Australia/Lord_Howe", datetime(2024, 4, 7, tzinfo=UTC)),
]
PROGRAM = f"""
CREATE STREAM t (ts TIMESTAMP, k STRING, state STRING, n DOUBLE,
  WATERMARK FOR ts AS ts - INTERVAL '1' HOUR);
CREATE TABLE shifts (name STRING, days STRING, start STRING, "end" STRING);
SELECT k, name, window_start, window_end, COUNT(*), increase(n),
  {", ".join(f"duration_where(state = '{state}')" for state in STATES)}
FROM PERIODS(t, ts, shifts) GROUP BY k, name, window_start
"""


def windows_of(shifts, zone, quarters):
    """Yield each shift that begins and ends among these instants."""
    readings = [each.astimezone(zone).replace(tzinfo=None) for each in quarters]

    def reached(local):
        return next((t for t, read in zip(quarters, readings, strict=True) if read >= local), None)

    for midnight in sorted({datetime(*each.timetuple()[:3]) for each in readings})[1:]:
        for name, days, opens, closes in shifts:
            start = reached(midnight + opens * QUARTER)
            end = reached(midnight + (closes + 96 * (closes <= opens)) * QUARTER)
            if DAYS[midnight.weekday()] in days and end and start < end:
                yield name, start, end


def by_a_loop(rows, windows):
    for key in {row[1] for row in rows}:
        own = [row for row in rows if row[1] == key]
        for name, start, end in windows:
            seconds, inside = defaultdict(int), [row for row in own if start <= row[0] < end]
            for quarter in range((end - start) // QUARTER):
                known = [row[2] for row in own if row[2] and row[0] <= start + quarter * QUARTER]
                seconds[known[-1] if known else None] += 900
            has_state = any(row[2] and row[0] < end for row in own)
            if inside or (has_state and start <= rows[-1][0]):
                before = [row[3] for row in own if row[0] < start]
                counts = before[-1:] + [row[3] for row in inside]
                durations = (seconds[state] if has_state else None for state in STATES)
                yield key, name, start, end, len(inside), counts[-1] - counts[0], *durations


@pytest.mark.parametrize("seed", range(12))
def test_a_machines_state_durations_add_up_to_its_shift(seed, tmp_path):
    dice = Random(seed)
    zone, change = CHANGES_OF_THE_CLOCKS[seed % 4]
    edges = [0, 8, 10, 12, 24, 56, 88, dice.randrange(96)]
    shifts = [
        (f"s{n}", dice.sample(DAYS, dice.randint(4, 7)), dice.choice(edges), dice.choice(edges))
        for n in range(dice.randint(1, 4))
    ]
    times = sorted(change + dice.randint(-250, 200) * QUARTER for _ in range(30))
    rows = [(t, dice.choice("aabc"), dice.choice([*STATES, None]), n) for n, t in enumerate(times)]
    quarters = [change + n * QUARTER for n in range(-500, 350)]
    expected = bag(by_a_loop(rows, list(windows_of(shifts, ZoneInfo(zone), quarters))))

    lags = {time: dice.randint(0, 4) * QUARTER for time in times}
    table = [
        (name, " ".join(days), *(f"{n // 4}:{n % 4 * 15:02}" for n in ends))
        for name, days, *ends in shifts
    ]
    inputs = {"t": sorted(rows, key=lambda row: row[0] + lags[row[0]]), "shifts": table}
    query = Query(compile_sql(PROGRAM, zone), inputs, zone)
    plan = optimize(query.plan)
    whole = query.run(plan)
    assert (bag(whole.rows), whole.late) == (expected, set())
    assert query.run(plan, [7]) == whole
    assert query.run(plan, [1], tmp_path / "state" if seed < 3 else None) == whole
    if seed < 4:
        assert keyed(query.plan) == ["Carry"]
        agreed(query)

    first = {key: time for time, key, state, _ in reversed(rows) if state}
    known = [row for row in whole.rows if row[0] in first and first[row[0]] <= row[2]]
    assert known
    for _, _, start, end, _, _, *durations in known:
        assert sum(durations) == end.timestamp() - start.timestamp()


@seeded
@given(streams(), st.sampled_from([(4, 4), (2, 6), (3, 4), (5, 2)]), batch_sizes)
def test_states_hold_across_hops(stream, hop, sizes):
    (step, size), rows = hop, sorted(stream[1], key=lambda row: row.time)
    expected = []
    for key in {row.key for row in rows}:
        own = [row for row in rows if row.key == key]
        for start in range(-60, rows[-1].time + 1, step):
            held = [
                known[-1] > 2
                for second in range(start, start + size)
                if (known := [r.value for r in own if r.time <= second and r.value is not None])
            ]
            if held or any(start <= row.time < start + size for row in own):
                expected.append((key, at(start), sum(held) if held else None))
    select = (
        "SELECT k, window_start, duration_where(v > 2) "
        f"FROM HOP(t, ts, INTERVAL '{step}' SECOND, INTERVAL '{size}' SECOND) "
        "GROUP BY k, window_start"
    )
    assert run(select, sizes, t=(20, stream[1])) == (bag(expected), set())


@seeded
@given(
    streams(),
    st.sampled_from(
        ["TUMBLE(t, ts, '3 s')", "HOP(t, ts, '5 s', '2 s')", "HOP(t, ts, '2 s', '5 s')"]
    ),
    batch_sizes,
)
def test_late_states_do_not_depend_on_batching_or_change_what_is_late(stream, windows, sizes):
    select = "SELECT k, window_end, COUNT(*){} FROM " + windows + " GROUP BY k, window_end"
    rows, late = run(select.format(", duration_where(v > 2), increase(n)"), sizes, t=stream)
    counts = bag(row[:3] for row in rows if row[2])
    assert (counts, late) == run(select.format(""), sizes, t=stream)
