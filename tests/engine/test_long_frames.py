"""Long frames and windows of many hops, which are not read whole, against reading them whole."""

import random
import statistics
from math import ceil

import pytest

from tests.cases.harness import Query, comparable, compile_sql
from tests.engine.streams import at
from tidegate.engines.embedded.aggregation.accumulator import Accumulator
from tidegate.engines.embedded.grid import Grid

DELAY = 5
DECLARATION = (
    "CREATE STREAM r (ts TIMESTAMP, k STRING, v DOUBLE, s STRING, "
    f"WATERMARK FOR ts AS ts - INTERVAL '{DELAY}' SECOND);"
)


def _slope(rows):
    times, values = [row[0] for row in rows], [row[2] for row in rows]
    return statistics.linear_regression(times, values).slope if len(set(times)) > 1 else None


def _of_values(function):
    return lambda rows: function([row[2] for row in rows]) if rows else None


FOLDS = {
    "count(v)": len,
    "sum(v)": _of_values(sum),
    "min(v)": _of_values(min),
    "var_pop(v)": _of_values(statistics.pvariance),
    "max(CASE WHEN v IS NOT NULL THEN s END)": lambda rows: max((r[3] for r in rows), default=None),
    "regr_slope(v, epoch(ts) + 1.7e9)": _slope,
}
DISTINCT = {"count(DISTINCT v)": lambda rows: len({row[2] for row in rows})}
RANKS = {
    "median(v)": _of_values(statistics.median),
    "percentile_disc(v, 0.75)": _of_values(lambda v: sorted(v)[ceil(len(v) * 0.75) - 1]),
}


def readings(count, behind=(0,)):
    """Seconds, a key that is mostly the same, a value that is often NULL, and a text."""
    rng = random.Random(count)
    return [
        (
            second - rng.choice(behind),
            rng.choice("aaaaaab"),
            rng.choice([None, float(rng.randrange(200))]) if second > 9 else None,
            f"text {rng.randrange(10**9)}",
        )
        for second in range(count)
    ]


def results(select, rows, sizes, snapshot_path=None):
    query = Query(compile_sql(DECLARATION + select), {"r": [(at(t), *rest) for t, *rest in rows]})
    return query.run(query.plan, sizes, snapshot_path).rows


def totals(measures, rows):
    present = [row for row in rows if row[2] is not None]
    return [total(present) for total in measures.values()]


def same(found, expected):
    assert len(found) == len(expected)
    for row, wanted in zip(found, map(comparable, expected), strict=True):
        assert row == tuple(pytest.approx(x) if isinstance(x, float) else x for x in wanted)


@pytest.mark.parametrize(
    ("frame", "holds"),
    [
        ("ROWS 250 PRECEDING", lambda back, _: back <= 250),
        ("RANGE INTERVAL '300' SECOND PRECEDING", lambda _, seconds: seconds <= 300),
        ("ROWS BETWEEN 260 PRECEDING AND 30 PRECEDING", lambda back, _: 30 <= back <= 260),
        ("ROWS UNBOUNDED PRECEDING", lambda *_: True),
    ],
    ids=["rows", "range", "earlier", "growing"],
)
def test_a_long_frame_has_the_totals_of_its_rows(frame, holds):
    rows = readings(700)
    measures = FOLDS | ({} if "UNBOUNDED" in frame else DISTINCT | RANKS)
    calls = ", ".join(f"{call} OVER w" for call in measures)
    select = (
        f"SELECT ts, lag(s, 200) OVER (PARTITION BY k ORDER BY ts), {calls} FROM r "
        f"WINDOW w AS (PARTITION BY k ORDER BY ts {frame})"
    )
    expected = []
    for index, (time, key, *_) in enumerate(rows):
        past = [row for row in rows[index::-1] if row[1] == key]
        held = [row for back, row in enumerate(past) if holds(back, time - row[0])]
        lagged = past[200][3] if len(past) > 200 else None
        expected.append((at(time), lagged, *totals(measures, held)))
    same(results(select, rows, [700]), expected)
    same(results(select, rows, [40, 1, 75]), expected)


def test_a_batch_does_not_read_a_long_frame_back(monkeypatch):
    read, total_ranges = [], Accumulator.total_ranges

    def counting(self, states, lower, upper):
        read.append(states.height)
        return total_ranges(self, states, lower, upper)

    monkeypatch.setattr(Accumulator, "total_ranges", counting)
    select = "SELECT avg(v) OVER (ORDER BY ts ROWS 5000 PRECEDING) FROM r"
    results(select, readings(6000), [5900, 50, 50])
    assert max(read[1:]) < 400


@pytest.mark.parametrize(("hop", "size"), [(2, 40), (3, 31)])
@pytest.mark.parametrize("measures", [FOLDS, DISTINCT], ids=["folds", "distinct"])
def test_a_window_of_many_hops_has_the_totals_of_its_rows(hop, size, measures, tmp_path):
    rows = readings(150, behind=(0, 0, 0, 3, 12, 25))
    select = (
        f"SELECT window_end, k, {', '.join(measures)} "
        f"FROM HOP(r, ts, INTERVAL '{hop}' SECOND, INTERVAL '{size}' SECOND) GROUP BY ALL"
    )
    windows, watermark = {}, -1000
    for row in rows:
        for start in range(-40 * hop, 150, hop):
            if start <= row[0] < start + size and start + size > watermark:
                windows.setdefault((at(start + size), row[1]), []).append(row)
        watermark = max(watermark, row[0] - DELAY)
    expected = [(*key, *totals(measures, held)) for key, held in sorted(windows.items())]
    same(results(select, rows, [150]), expected)
    same(results(select, rows, [17, 1, 9], tmp_path / "state"), expected)


def test_a_row_is_not_copied_into_each_of_many_hops(monkeypatch):
    copies, expand = [], Grid.expand

    def counting(self, first, last):
        found = expand(self, first, last)
        copies.append(len(found[0]))
        return found

    monkeypatch.setattr(Grid, "expand", counting)
    select = "SELECT window_end, sum(v) FROM HOP(r, ts, '1 s', '500 s') GROUP BY ALL"
    windows = len(results(select, readings(2000), [300]))
    assert windows <= sum(copies) <= 2 * windows
