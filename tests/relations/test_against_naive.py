"""Windows and queries on them, against a fresh evaluation at every instant."""

import random
from collections import Counter
from itertools import product

import pytest

from tests.cases.harness import Query, compile_sql
from tests.relations.naive import COLUMNS, Window, answer, instant, readings, run, streamed
from tidegate.optimizer import optimize

MODES = ("EVERY", "INSERTION", "DELETION")
EXTENTS = [("time", 4), ("tuples", 3), ("now", 0), ("unbounded", 0), ("field", 6), ("predicate", 2)]
CADENCES = [None, ("time", 2), ("time", 3), ("tuples", 1), ("tuples", 2), ("when", 2)]
WINDOWS = [
    Window(*policies, partitioned=number % 5 < 2)
    for number, policies in enumerate(product(EXTENTS, CADENCES, CADENCES))
]


def streaming(sql, mode, **tables):
    return f"{sql.format(**tables)} STREAMING ON {mode}"


@pytest.mark.parametrize("seed", range(0, len(WINDOWS), 5))
def test_each_kind_of_window(seed):
    window, rows = WINDOWS[seed], readings(seed, 14)
    result = run(f"SELECT n FROM s {window}", s=rows)
    expected = [(instant(t), row.n) for t, held in window.evaluations(rows) for row in held]
    assert result.rows == expected, str(window)


ON_ONE = [
    "SELECT k, v + 1 FROM {s} WHERE v > 1",
    "SELECT COUNT(*), SUM(v), MIN(v), MAX(k), AVG(v) FROM {s} WHERE k <> 'a'",
    "SELECT k, COUNT(v), MAX(v), SUM(v) FILTER (WHERE v > 2) FROM {s} GROUP BY k",
    "SELECT k, COUNT(DISTINCT v), SUM(DISTINCT v) FROM {s} GROUP BY k HAVING COUNT(*) > 1",
    "SELECT DISTINCT k, v % 2 FROM {s}",
    "SELECT c, COUNT(*) FROM (SELECT k, COUNT(*) AS c FROM {s} GROUP BY k) GROUP BY c",
    "SELECT * FROM (SELECT k, v FROM {s} WHERE v > 0 ORDER BY v DESC, n LIMIT 2)",
    "SELECT * FROM (SELECT n FROM {s} ORDER BY n % 3, n LIMIT 2 OFFSET 1)",
    "SELECT k, v, r FROM (SELECT k, v, RANK() OVER (PARTITION BY k ORDER BY v) AS r"
    " FROM {s} WHERE v >= 0) WHERE r <= 2",
    "SELECT v, DENSE_RANK() OVER (ORDER BY v DESC) FROM {s} WHERE v >= 0",
    "SELECT k, SUM(v) FROM (SELECT k, v FROM {s} UNION ALL SELECT k, v FROM {s}) GROUP BY k",
    "SELECT n FROM {s} WHERE v > (SELECT AVG(v) FROM {s})",
    "SELECT a.n, b.n FROM {s} AS a LEFT JOIN {s} AS b ON a.k = b.k AND a.v < b.v",
]


@pytest.mark.parametrize("seed", range(2 * len(ON_ONE)))
def test_queries_on_a_window(seed, tmp_path):
    sql, mode = ON_ONE[seed % len(ON_ONE)], MODES[seed % 3]
    window = random.Random(seed).choice([w for w in WINDOWS if w.extent[0] != "now"])
    rows = readings(seed, 16)
    restored = tmp_path if seed < len(ON_ONE) else None
    result = run(streaming(sql, mode, s=f"s {window}"), restored, s=rows)
    answers = [(t, answer(sql.format(s="s"), s=held)) for t, held in window.evaluations(rows)]
    assert Counter(result.rows) == Counter(streamed(mode, answers)), f"{window} {mode}"


ON_TWO = [
    "SELECT a.n, b.n FROM {a} JOIN {b} ON a.k = b.k",
    "SELECT a.n, b.n FROM {a} LEFT JOIN {b} ON a.k = b.k AND a.v <= b.v",
    "SELECT a.n, b.n FROM {a} RIGHT JOIN {b} ON a.v = b.v",
    "SELECT a.k, b.k FROM {a} FULL JOIN {b} ON a.k = b.k",
    "SELECT a.k, COUNT(*), MAX(b.v) FROM {a}, {b} WHERE a.v > b.v GROUP BY a.k",
    "SELECT n FROM {a} WHERE k IN (SELECT k FROM {b})",
    "SELECT n FROM {a} WHERE NOT EXISTS (SELECT * FROM {b} WHERE b.k = a.k)",
    "SELECT * FROM (SELECT k FROM {a} EXCEPT SELECT k FROM {b})",
]


@pytest.mark.parametrize("seed", range(2 * len(ON_TWO)))
def test_queries_on_two_windows(seed, tmp_path):
    rng, sql, mode = random.Random(seed), ON_TWO[seed % len(ON_TWO)], MODES[seed % 3]
    windows = [Window(rng.choice([("time", 5), ("time", 9), ("tuples", 3)])) for _ in "ab"]
    a, b = readings(seed, 8), readings(-seed - 1, 12)
    named = {name: f"{name} {window}" for name, window in zip("ab", windows, strict=True)}
    result = run(streaming(sql, mode, **named), tmp_path if seed % 2 else None, a=a, b=b)
    last, sides = max(a[-1].ts, b[-1].ts), list(zip(windows, (a, b), strict=True))
    times = sorted({t for window, rows in sides for t, _ in window.evaluations(rows, last)})

    def answered(time):
        left, right = (w.content([r for r in rows if r.ts <= time], time) for w, rows in sides)
        return time, answer(sql.format(a="a", b="b"), a=left, b=right)

    assert Counter(result.rows) == Counter(streamed(mode, map(answered, times)))


AGGREGATES = [
    "SUM(v), AVG(v / 10), MIN(v), MAX(v / 10), MIN(n), COUNT_IF(v > 2), SUM(v::DECIMAL(30, 2))",
    "STDDEV(v), BOOL_OR(v > 4), FIRST_VALUE(v), LAST_VALUE(n), MIN_BY(n, v), MAX_BY(n, v)",
    "LATEST(v), EARLIEST(n), AVG(DISTINCT v), APPROX_COUNT_DISTINCT(v)",
    "MEDIAN(v), MODE(v), CORR(v, n), ARRAY_AGG(n), LISTAGG(DISTINCT v), COUNT(*)",
]


@pytest.mark.parametrize("calls", AGGREGATES)
@pytest.mark.parametrize(
    ("window", "sizes"),
    [
        (Window(("field", 300), ("tuples", 25)), [40, 3, 200]),
        (Window(("tuples", 20), ("tuples", 9), partitioned=True), [30]),
        (Window(("unbounded", 0), ("tuples", 50)), [70]),
    ],
    ids=str,
)
def test_aggregates_of_long_windows_equal_those_of_their_rows(calls, window, sizes):
    """Windows that span many batches, whose rows do not leave in the order in which they came."""
    rows = readings(1, 500 if window.extent[0] == "unbounded" else 400, steps=[1])
    held = [
        (instant(r.ts), *r[1:], instant(t)) for t, each in window.evaluations(rows) for r in each
    ]
    timed = COLUMNS + ", WATERMARK FOR ts AS ts"
    grouped = f"SELECT at, k IS NULL AS unknown, {calls} FROM s GROUP BY at, unknown"
    whole = Query(compile_sql(f"CREATE STREAM s ({timed}, at TIMESTAMP); {grouped}"), {"s": held})
    sliding = f"SELECT k IS NULL AS unknown, {calls} FROM s {window} GROUP BY unknown"
    given = {"s": [(instant(row.ts), *row[1:]) for row in rows]}
    query = Query(compile_sql(f"CREATE STREAM s ({timed}); {sliding}"), given)
    assert query.run(optimize(query.plan), sizes).rows == whole.run(whole.plan).rows


@pytest.mark.parametrize("seed", range(4))
def test_insertions_and_deletions(seed, tmp_path):
    rng, key = random.Random(seed), ", PRIMARY KEY (k)" * (seed % 2)
    edits = [
        (row.ts, row.k, rng.randrange(2), rng.choice([None, "insert", "DELETE"]))
        for row in readings(seed, 30)
    ]
    declared = f"CREATE DYNAMIC RELATION r (ts TIMESTAMP, k STRING, v BIGINT{key});"
    result = run("SELECT k, v FROM r", tmp_path, declared, r=edits)
    held, answers = [], {}
    for time, k, v, operation in edits:
        found = [row for row in held if row[0] == k and (key or row[1] == v)]
        if found and (key or operation == "DELETE"):
            held.remove(found[0])
        held += [(k, v)] * (operation != "DELETE")
        answers[time] = list(held)
    assert Counter(result.rows) == Counter(streamed("EVERY", answers.items()))


@pytest.mark.parametrize("rank", ["ROW_NUMBER", "RANK", "DENSE_RANK"])
@pytest.mark.parametrize("value", ["n", "-n", "n * 37 % 101", "v"])
def test_the_best_of_more_rows_than_are_kept_at_hand(rank, value):
    window, rows = Window(("time", 120)), readings(2, 300, keys="ab", steps=[1])
    ranked = f"{rank}() OVER (PARTITION BY k ORDER BY {value} NULLS LAST)"
    sql = f"SELECT k, x, r FROM (SELECT k, {value} AS x, {ranked} AS r FROM {{s}}) WHERE r <= 3"
    declared = f"CREATE STREAM s ({COLUMNS});"
    catalog = compile_sql(declared + streaming(sql, "INSERTION", s=f"s {window}"))
    query = Query(catalog, {"s": [(instant(row.ts), *row[1:]) for row in rows]})
    held = ((row.ts, rows[max(row.n - 119, 0) : row.n + 1]) for row in rows)
    answers = [(time, answer(sql.format(s="s"), s=each)) for time, each in held]
    given = query.run(optimize(query.plan), [3, 11, 1, 40]).rows
    assert Counter(given) == Counter(streamed("INSERTION", answers))
