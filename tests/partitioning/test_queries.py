"""Generated queries and patterns in key groups. tests/stages has the query cases."""

from dataclasses import replace
from random import Random

import pytest

from tests.cases.harness import Query, compile_sql
from tests.oracle.inputs import DECLARATIONS, DELAY_SECONDS, NAMES, generate_rows
from tests.oracle.queries import KINDS, QueryWriter
from tests.partitioning.groups import WAYS, agreed, keyed
from tests.patterns.test_against_oracle import any_query, any_rows, prepared
from tidegate.engines.stages.partitioning import ByKey, Whole, spread
from tidegate.frozen import frozen
from tidegate.plan.nodes import Plan, Window


def on_generated_rows(sql, dice):
    rows = {name: generate_rows(dice, 4 * DELAY_SECONDS) for name in NAMES}
    return Query(compile_sql(DECLARATIONS + sql), rows)


@pytest.mark.parametrize("kind", KINDS)
def test_generated_query(kind, turn):
    dice = Random(f"{kind} {turn}")
    kinds = [kind, *dice.choices(KINDS, k=dice.randint(0, 2))]
    dice.shuffle(kinds)
    sql, _ = QueryWriter(dice, may_fail=True).write(kinds)
    print(sql)
    agreed(on_generated_rows(sql, dice), ways=WAYS[1:])


@pytest.mark.parametrize("seed", range(4))
def test_generated_pattern_under_a_window(seed, turn):
    dice = Random(seed + turn)
    _, table, _, _, kind = any_query(dice, seed % 2)
    time = "at" if "ONE" in kind else "ts"
    sql = f"""CREATE STREAM found AS SELECT * FROM {table};
        SELECT k, COUNT(*) FROM TUMBLE(found, {time}, '2 s') GROUP BY k, window_end
        UNION ALL SELECT k, -1 FROM found"""
    query, _ = prepared(sql, any_rows(dice, 40))
    assert "Match" in keyed(query.plan)
    agreed(query)


WINDOWS = "TUMBLE(a, ts, INTERVAL '4' SECOND)"
VERSIONS = """CREATE STREAM j AS SELECT a.ts, a.k, a.id, v.n FROM a
    JOIN versions FOR SYSTEM_TIME AS OF a.ts AS v ON a.k = v.k;"""


@pytest.mark.parametrize(
    ("sql", "split"),
    [
        (f"SELECT 6 / n AS m, SUM(x) FROM {WINDOWS} GROUP BY m, window_end", ["Aggregate"]),
        (
            f"SELECT upper(k) AS m, MAX(window_start) FROM {WINDOWS} GROUP BY m, window_end",
            ["Aggregate"],
        ),
        (f"SELECT COUNT(*) FROM {WINDOWS} GROUP BY window_end", []),
        (
            "SELECT k, date_trunc('minute', ts) AS m, INCREASE(x) FROM a GROUP BY k, m",
            ["Aggregate"],
        ),
        (f"SELECT k, SUM(n) FROM {WINDOWS} GROUP BY k, window_end LIMIT 5", ["Aggregate"]),
        (f"{VERSIONS} SELECT k, ARRAY_AGG(id) FROM j GROUP BY k", ["TemporalJoin", "Aggregate"]),
        (f"{VERSIONS} SELECT n, ARRAY_AGG(id) FROM j GROUP BY n", ["Aggregate"]),
        (f"{VERSIONS} SELECT id FROM j LIMIT 3", []),
    ],
)
def test_what_runs_by_key(sql, split, turn):
    query = on_generated_rows(sql, Random(5 + turn))
    assert keyed(query.plan) == split
    agreed(query)


@pytest.mark.parametrize(("idle_after", "kind"), [(None, ByKey), (5, Whole)])
def test_a_feature_that_the_rules_do_not_know_runs_in_one_task(idle_after, kind):
    sql = "SELECT * FROM SESSION(TABLE a PARTITION BY k, DESCRIPTOR(ts), INTERVAL '2' SECOND)"
    plan = Plan({"": compile_sql(DECLARATIONS + sql).queries[-1]})
    (window,) = (node for node in plan.nodes if isinstance(node, Window))

    @frozen
    class Session(type(window.shape)):
        idle_after: int | None = None

    (found,) = spread(replace(window, shape=Session(window.shape.gap, ("k",), idle_after)))
    assert isinstance(found, kind)
