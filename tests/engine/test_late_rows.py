"""Each stateful step against a loop that takes one row at a time, late ones included."""

from collections import defaultdict
from statistics import median

from hypothesis import given
from hypothesis import strategies as st

from tests.engine.streams import at, bag, batch_sizes, run, seeded, streams

FOLDED = "COUNT(*), SUM(v), COUNT(DISTINCT v), LAST_VALUE(v), latest(v)"
AGGREGATES = st.sampled_from([FOLDED, FOLDED + ", MEDIAN(v), LISTAGG(n)"])


def aggregated(rows, aggregates):
    rows = sorted(rows)
    present = [row for row in rows if row.value is not None]
    values = [row.value for row in present]
    newest = max(present, key=lambda row: (row.time, row.number), default=None)
    folded = (
        len(rows),
        sum(values) if values else None,
        len(set(values)),
        values[-1] if values else None,
        newest and newest.value,
    )
    if aggregates == FOLDED:
        return folded
    return (*folded, median(values) if values else None, ",".join(str(r.number) for r in rows))


def interval(seconds):
    return f"INTERVAL '{seconds}' SECOND"


@st.composite
def grids(draw):
    step, offset = draw(st.integers(1, 4)), draw(st.integers(-3, 3))
    starts = range(offset - 60 * step, 120, step)
    if draw(st.booleans()):
        size = draw(st.integers(1, 9))
        windows = [(start, start + size) for start in starts]
        return "HOP", step, size, offset, windows
    size = step * draw(st.integers(1, 4))
    windows = [(start - (start - offset) % size, start + step) for start in starts]
    return "CUMULATE", step, size, offset, windows


@seeded
@given(streams(), grids(), AGGREGATES, st.sampled_from(["", "WHERE ts < window_end"]), batch_sizes)
def test_a_row_counts_in_its_windows_that_are_open(stream, grid, aggregates, where, sizes):
    kind, step, size, offset, windows = grid
    groups, late = defaultdict(list), set()
    for row in stream[1]:
        own = [(start, end) for start, end in windows if start <= row.time < end]
        still_open = [(start, end) for start, end in own if row.met < end]
        if own and not still_open:
            late.add(("t", row.number))
        for start, end in still_open:
            groups[row.key, at(start), at(end)].append(row)
    select = (
        f"SELECT k, window_start, window_end, {aggregates} "
        f"FROM {kind}(t, ts, {interval(step)}, {interval(size)}, {interval(offset)}) {where} "
        "GROUP BY k, window_start, window_end"
    )
    expected = bag((*group, *aggregated(rows, aggregates)) for group, rows in groups.items())
    assert run(select, sizes, t=stream) == (expected, late)


@seeded
@given(streams(), st.integers(1, 5), AGGREGATES, st.sampled_from(["", "WHERE n > 0"]), batch_sizes)
def test_a_row_joins_the_sessions_that_are_open(stream, gap, aggregates, where, sizes):
    def end(rows):
        return max(row.time for row in rows) + gap

    sessions, late = [], set()
    for row in stream[1]:
        touched = [
            rows
            for rows in sessions
            if rows[0].key == row.key
            and row.met < end(rows)
            and min(other.time for other in rows) - gap <= row.time <= end(rows)
        ]
        joined = [row, *(other for rows in touched for other in rows)]
        if end(joined) <= row.met:
            late.add(("t", row.number))
        else:
            sessions = [rows for rows in sessions if rows not in touched] + [joined]
    select = (
        f"SELECT k, window_start, window_end, {aggregates} "
        f"FROM SESSION(t PARTITION BY k, ts, {interval(gap)}) {where} "
        "GROUP BY k, window_start, window_end"
    )
    expected = bag(
        (rows[0].key, at(min(r.time for r in rows)), at(end(rows)), *aggregated(rows, aggregates))
        for rows in sessions
    )
    assert run(select, sizes, t=stream) == (expected, late)


@seeded
@given(streams(), st.integers(0, 5), batch_sizes)
def test_over_leaves_out_rows_whose_instant_has_passed(stream, reach, sizes):
    kept = sorted((row for row in stream[1] if row.time >= row.met), key=lambda row: row.time)
    expected = []
    for row in kept:
        own = [other for other in kept if other.key == row.key]
        before = own[: own.index(row)]
        recent = [other.number for other in own if row.time - reach <= other.time <= row.time]
        expected.append(
            (row.number, sum(recent), len(before) + 1, before[-1].number if before else None)
        )
    select = (
        f"SELECT n, SUM(n) OVER (PARTITION BY k ORDER BY ts RANGE {interval(reach)} PRECEDING), "
        "ROW_NUMBER() OVER w, LAG(n) OVER w FROM t WINDOW w AS (PARTITION BY k ORDER BY ts)"
    )
    late = {("t", row.number) for row in stream[1] if row not in kept}
    assert run(select, sizes, t=stream) == (bag(expected), late)


@seeded
@given(streams(), streams(), st.integers(-4, 2), st.integers(0, 6), batch_sizes)
def test_an_interval_join_pairs_a_row_with_those_not_expired(left, right, lower, width, sizes):
    upper = lower + width
    lifetimes = {"l": max(upper, 0), "r": max(-lower, 0)}
    arrivals = sorted(
        (row.met, name, row) for name, (_, rows) in (("l", left), ("r", right)) for row in rows
    )
    held, pairs, late = {"l": [], "r": []}, [], set()
    for met, name, row in arrivals:
        if row.time + lifetimes[name] < met:
            late.add((name, row.number))
            continue
        held[name].append(row)
        other = "r" if name == "l" else "l"
        for partner in held[other]:
            one, two = (row, partner) if name == "l" else (partner, row)
            alive = partner.time + lifetimes[other] >= met
            if (
                alive
                and row.key
                and row.key == partner.key
                and lower <= two.time - one.time <= upper
            ):
                pairs.append((one.number, two.number))
    alone = [(row.number, None) for row in held["l"] if row.number not in {p[0] for p in pairs}]
    alone += [(None, row.number) for row in held["r"] if row.number not in {p[1] for p in pairs}]
    select = (
        "SELECT l.n, r.n FROM l FULL JOIN r ON l.k = r.k "
        f"AND r.ts BETWEEN l.ts + {interval(lower)} AND l.ts + {interval(upper)}"
    )
    assert run(select, sizes, l=left, r=right) == (bag(pairs + alone), late)


@seeded
@given(streams(), streams(), batch_sizes)
def test_a_late_version_holds_from_the_watermark_that_it_met(probes, versions, sizes):
    expected = []
    for row in probes[1]:
        known = [v for v in versions[1] if v.key == row.key and max(v.time, v.met) <= row.time]
        version = max(known, key=lambda v: (v.time, v.number), default=None) if row.key else None
        if row.time >= row.met:
            expected.append((row.number, version and version.number))
    late = {
        (name, row.number)
        for name, (_, rows) in (("l", probes), ("r", versions))
        for row in rows
        if row.time < row.met
    }
    select = "SELECT l.n, r.n FROM l LEFT JOIN r FOR SYSTEM_TIME AS OF l.ts ON l.k = r.k"
    assert run(select, sizes, keyed=["r"], l=probes, r=versions) == (bag(expected), late)
