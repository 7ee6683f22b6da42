"""The shapes of optimized plans. That they give the same rows is tested in cases/ and oracle/."""

import pytest

from tests.cases.harness import compile_sql
from tidegate.functions.calls import call
from tidegate.optimizer import optimize
from tidegate.plan.expressions import Literal
from tidegate.plan.nodes import Aggregate, Filter, Over, Plan, Project, Scan, TableJoin, Window
from tidegate.plan.types import DOUBLE, Schema

INPUTS = """
CREATE STREAM t (ts TIMESTAMP, k STRING, x DOUBLE, n INT, note STRING, WATERMARK FOR ts AS ts);
CREATE TABLE rooms (sensor STRING, room STRING, floor INT);
"""
HOPS = "HOP(t, ts, INTERVAL '1' MINUTE, INTERVAL '1' HOUR)"
SESSIONS = "SESSION(t, ts, INTERVAL '1' HOUR)"
BY_WINDOW = "GROUP BY window_start, window_end"


def optimized(program):
    queries = compile_sql(INPUTS + program).queries
    return optimize(Plan({f"q{index}": query for index, query in enumerate(queries)}))


def steps(plan, kind):
    return [node for node in plan.nodes if isinstance(node, kind)]


def outline(plan):
    return " ".join(type(node).__name__ for node in plan.nodes if not isinstance(node, Project))


@pytest.mark.parametrize(
    ("query", "columns"),
    [
        ("SELECT k FROM t WHERE x > 1", ("ts", "k", "x")),
        ("SELECT k FROM (SELECT k, MAX(x) AS most FROM t GROUP BY k)", ("ts", "k")),
        ("SELECT k FROM (SELECT k, 1 / n AS ratio, UPPER(note) AS loud FROM t)", ("ts", "k", "n")),
        ("SELECT k FROM (SELECT * FROM t UNION ALL SELECT * FROM t WHERE n = 1)", ("ts", "k", "n")),
        ("SELECT k FROM t; SELECT note FROM t", ("ts", "k", "note")),
        ("SELECT COUNT(*) FROM rooms", ()),
    ],
)
def test_a_scan_reads_its_time_and_what_is_used(query, columns):
    (scan,) = steps(optimized(query), Scan)
    assert scan.schema.names == columns


def test_a_join_does_not_keep_a_column_that_only_a_filter_reads():
    plan = optimized("SELECT room FROM t JOIN rooms ON k = sensor WHERE floor > 1 AND x > 2")
    (join,) = steps(plan, TableJoin)
    assert set(join.schema.names) == {"k", "sensor", "room"}
    assert outline(plan) == "Scan Filter Scan Filter TableJoin"


def test_an_unused_over_call_goes_unless_it_makes_the_step_wait():
    plan = optimized("""SELECT a FROM (
        SELECT LAG(x) OVER w AS a, LAG(n) OVER w AS b, LEAD(k) OVER w AS c FROM t
        WINDOW w AS (ORDER BY ts))""")
    frames = [over.frame.end for step in steps(plan, Over) for over in step.calls]
    assert sorted(frames) == [-1, 1]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("SELECT * FROM (SELECT * FROM t WHERE x > 1) WHERE n > 1", "Scan Filter"),
        ("SELECT * FROM (SELECT * FROM t WHERE x > 1) WHERE 1 / n > 1", "Scan Filter Filter"),
        ("SELECT k, MAX(x) FROM t GROUP BY k HAVING k > 'a'", "Scan Filter Aggregate"),
        ("SELECT k, MAX(x) FROM t GROUP BY k HAVING MAX(x) > 1", "Scan Aggregate Filter"),
        ("SELECT k, MAX(1 / n) FROM t GROUP BY k HAVING k > 'a'", "Scan Aggregate Filter"),
        ("SELECT * FROM (SELECT * FROM t ORDER BY x) WHERE n > 1", "Scan Filter Sort"),
        ("SELECT * FROM (SELECT * FROM t ORDER BY x LIMIT 1) WHERE n > 1", "Scan Sort Filter"),
        (f"SELECT * FROM {SESSIONS} WHERE n > 1", "Scan Window Filter"),
        (f"SELECT * FROM {HOPS} WHERE n > 1 AND ts > window_start", "Scan Filter Window Filter"),
        (f"SELECT * FROM {HOPS} WHERE 1 / n > 1 AND ts > window_start", "Scan Window Filter"),
        (
            "SELECT * FROM t LEFT JOIN rooms ON k = sensor WHERE n > 1 AND floor > 1",
            "Scan Filter Scan TableJoin Filter",
        ),
        (
            "SELECT * FROM t JOIN rooms ON k = sensor WHERE 1 / n > 1",
            "Scan Scan TableJoin Filter",
        ),
    ],
)
def test_where_a_filter_ends_up(query, expected):
    assert outline(optimized(query)) == expected


@pytest.mark.parametrize(
    "program",
    [
        f"SELECT MAX(x) FROM {HOPS} WHERE 1 / n > 2 {BY_WINDOW}",
        f"SELECT MAX(y) FROM (SELECT *, ABS(x) AS y FROM {HOPS}) WHERE y > 1 {BY_WINDOW}",
        f"SELECT MAX(y) FROM (SELECT *, 1 / n AS y FROM {HOPS}) WHERE y > 1 {BY_WINDOW}",
        f"SELECT MAX(y) FROM (SELECT *, ABS(x) AS y FROM {SESSIONS}) {BY_WINDOW}",
        f"SELECT MAX(x) FROM {HOPS} WHERE n = 1 {BY_WINDOW}; SELECT MIN(x) FROM {HOPS} {BY_WINDOW}",
    ],
)
def test_an_aggregate_reads_its_window_directly(program):
    aggregates = steps(optimized(program), Aggregate)
    assert aggregates
    assert all(isinstance(step.input, Window) and step.window for step in aggregates)


def test_a_shared_step_stays_one_step():
    plan = optimized("""
        CREATE STREAM totals AS SELECT k, MIN(x) AS low, MAX(x) AS high, MAX(n) AS unused
        FROM t GROUP BY k;
        SELECT low FROM totals WHERE k = 'a';
        SELECT high FROM totals WHERE k = 'b'""")
    (shared,) = steps(plan, Aggregate)
    assert len(shared.calls) == 2
    assert outline(plan) == "Scan Aggregate Filter Filter"


def test_projections_merge_and_an_identity_goes():
    plan = optimized("SELECT a AS ts, b AS k FROM (SELECT k AS b, ts AS a, x FROM t)")
    assert [type(node) for node in plan.nodes] == [Scan]


def test_a_long_chain_is_optimized_without_recursion_or_huge_expressions():
    node = Scan("t", Schema.of([("x", DOUBLE)]))
    for bound in range(600):
        x = node.column("x")
        node = Project(node, (("x", call("coalesce", x, x)),))
        node = Filter(node, call(">", x, Literal(float(bound), DOUBLE)))

    def size(expression):
        return 1 + sum(map(size, expression.operands))

    plan = optimize(Plan({"result": node}))
    assert max(size(step.columns[0][1]) for step in steps(plan, Project)) <= 100
