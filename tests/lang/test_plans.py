import pytest

from tests.lang.programs import node_of, outline, step_of
from tidegate.plan.nodes import Aggregate, Fill, IntervalJoin, Plan, TopN, Window
from tidegate.plan.windows import HOUR, SECOND, Cumulate, Hop, Session

DAYS_R = "TUMBLE(r, ts, INTERVAL '1' DAY)"
DAYS_S = "TUMBLE(s, ts, INTERVAL '1' DAY)"
RANKED = "SELECT *, ROW_NUMBER() OVER (PARTITION BY k ORDER BY {}) AS rn FROM {}"
AS_OF = "SELECT * FROM r JOIN x FOR SYSTEM_TIME AS OF r.ts USING (k)"

OUTLINES = {
    "SELECT * FROM TUMBLE(r, seen, INTERVAL '1' DAY)": "Window(Retime(r))",
    f"SELECT COUNT(*) FROM {DAYS_R} GROUP BY ROLLUP(k), window_end": (
        "Union(Aggregate(Window(r)), Aggregate(Window(r)))"
    ),
    f"WITH d AS (SELECT window_time AS day, SUM(v) AS v FROM {DAYS_R} GROUP BY 1) "
    "SELECT MAX(v) FROM TUMBLE(d, day, INTERVAL '7' DAY) GROUP BY window_start": (
        "Aggregate(Window(Aggregate(Window(r))))"
    ),
    f"SELECT * FROM ({RANKED.format('ts', 'r')}) WHERE rn = 1": "Filter(Over(r))",
    f"SELECT * FROM ({RANKED.format('ts DESC', 'r')}) WHERE rn = 1": "TopN(r)",
    f"SELECT * FROM ({RANKED.format('v', 'r')}) WHERE rn BETWEEN 2 AND 3": "Filter(TopN(r))",
    f"SELECT * FROM ({RANKED.format('v', 'r')}) WHERE rn <= n": "Filter(Over(r))",
    f"SELECT * FROM ({RANKED.format('v', 'r')} LIMIT 9) WHERE rn < 3": "Filter(Limit(Over(r)))",
    "SELECT * FROM t JOIN r USING (k)": "TableJoin(r, t)",
    "SELECT * FROM r JOIN s ON r.ts > s.ts": "TableJoin(r, s)",
    "SELECT * FROM r, s WHERE r.ts = s.ts": "IntervalJoin(r, s)",
    "SELECT * FROM r LEFT JOIN s ON TRUE WHERE r.ts = s.ts": "Filter(TableJoin(r, s))",
    "SELECT * FROM r JOIN s ON r.seen = s.ts": "TableJoin(r, s)",
    f"SELECT * FROM {DAYS_R} a FULL JOIN {DAYS_S} b USING (window_start)": (
        "WindowJoin(Window(r), Window(s))"
    ),
    f"SELECT * FROM {DAYS_R} a WHERE NOT EXISTS "
    f"(SELECT 1 FROM {DAYS_S} b WHERE a.window_end = b.window_end)": (
        "WindowJoin(Window(r), Window(s))"
    ),
    f"WITH x AS (SELECT * FROM s WHERE w > 0) {AS_OF}": "TemporalJoin(r, s)",
    f"WITH x AS ({RANKED.format('ts DESC', 's')} QUALIFY rn = 1) {AS_OF}": "TemporalJoin(r, s)",
    f"WITH x AS ({RANKED.format('ts', 's')} QUALIFY rn = 1) {AS_OF}": (
        "TemporalJoin(r, Filter(Over(s)))"
    ),
    f"WITH x AS (SELECT * FROM t) {AS_OF}": "TableJoin(r, t)",
    "SELECT k FROM r UNION (SELECT k FROM s) UNION SELECT k FROM t": "Aggregate(Union(r, s, t))",
    "SELECT * FROM (VALUES (1, TIMESTAMP '2024-01-01 00:00:00'), (2.5, NULL))": "Values()",
    "SELECT a, x FROM r, UNNEST(items) LEFT JOIN UNNEST(tags) u(x) ON TRUE": "Unnest(Unnest(r))",
    "SELECT k FROM r ORDER BY v + 1 LIMIT 2 OFFSET 1": "Limit(Sort(r))",
}


@pytest.mark.parametrize(("query", "expected"), OUTLINES.items())
def test_a_query_becomes_these_steps_each_with_its_place(query, expected):
    node = node_of(query)
    assert outline(node) == expected
    assert all(step.span for step in Plan({"": node}).nodes)


@pytest.mark.parametrize(
    ("written", "shape"),
    [
        ("TABLE(TUMBLE(TABLE r, DESCRIPTOR(ts), INTERVAL '1' HOUR))", Hop(HOUR, HOUR)),
        ("TUMBLE(r, ts, '1 hour', -INTERVAL '1' SECOND)", Hop(HOUR, HOUR, -SECOND)),
        ("HOP(r, ts, INTERVAL '1' HOUR, 2 * INTERVAL '1' HOUR)", Hop(2 * HOUR, HOUR)),
        (
            "CUMULATE(SIZE => '2 h', DATA => TABLE r, TIMECOL => DESCRIPTOR(ts), STEP => '1 h')",
            Cumulate(2 * HOUR, HOUR),
        ),
        ("SESSION(TABLE r PARTITION BY k, n, DESCRIPTOR(ts), '1 h')", Session(HOUR, ("k", "n"))),
        ("SESSION((SELECT * FROM r) PARTITION BY (k, n), ts, '1 h')", Session(HOUR, ("k", "n"))),
        ("r GROUP BY k, SESSION(ts, INTERVAL '1' HOUR)", Session(HOUR, ("k",))),
    ],
)
def test_window_spellings(written, shape):
    assert step_of(f"SELECT k FROM {written}", Window).shape == shape


@pytest.mark.parametrize(
    ("window", "keys", "closes"),
    [
        (DAYS_R, "window_start", True),
        ("CUMULATE(r, ts, '1 h', '2 h')", "window_end", True),
        ("CUMULATE(r, ts, '1 h', '2 h')", "window_start", False),
        ("SESSION(r PARTITION BY k, ts, '1 h')", "k, window_start", True),
        ("SESSION(r PARTITION BY k, ts, '1 h')", "window_start", False),
    ],
)
def test_window_keys_are_completed_only_where_no_group_changes(window, keys, closes):
    groups = step_of(f"SELECT COUNT(*) FROM {window} GROUP BY {keys}", Aggregate)
    assert groups.needs_all_input != closes


def test_a_rank_by_window_start_is_answered_when_the_window_closes():
    query = f"SELECT k FROM {DAYS_R} QUALIFY 4 > RANK() OVER (PARTITION BY window_start ORDER BY v)"
    best = step_of(query, TopN)
    assert (best.keys, best.count, best.method) == (("window_start", "window_end"), 3, "rank")


@pytest.mark.parametrize(
    ("condition", "bounds"),
    [
        ("r.ts BETWEEN s.ts - INTERVAL '5' SECOND AND s.ts", (0, 5 * SECOND)),
        ("s.ts > r.ts AND s.ts - r.ts < INTERVAL '1' HOUR", (1, HOUR - 1)),
        ("r.ts + INTERVAL '1' SECOND = s.ts", (SECOND, SECOND)),
    ],
)
def test_interval_join_bounds(condition, bounds):
    query = f"SELECT 1 FROM r JOIN s ON r.k IS NOT DISTINCT FROM s.k AND {condition}"
    join = step_of(query, IntervalJoin)
    assert (join.lower, join.upper) == bounds
    assert [key.nulls_match for key in join.keys] == [True]
    assert join.condition is None


def test_a_session_aggregate_is_given_the_rows_own_time():
    query = "SELECT latest(v) FROM SESSION(r, seen, '1 h') GROUP BY window_end"
    ((_, call),) = step_of(query, Aggregate).calls
    assert call.columns == {"v", "seen"}


def test_each_aggregate_has_its_fill_and_counts_have_zero():
    fill = step_of(
        f"SELECT AVG(v) FILL(LINEAR), MAX(v), COUNT(*) FROM {DAYS_R} "
        "GROUP BY window_start, lower(k) FILL(PREVIOUS)",
        Fill,
    )
    assert [method for _, method in fill.methods] == ["linear", "previous", "zero"]
