"""Native steps against the embedded ones, where the query cases do not reach."""

from collections import Counter
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

from tests.cases.harness import Query, comparable, compile_sql
from tests.cases.on_files import in_full
from tests.spark.exports import settings_kept
from tidegate.dialects.spark import FAILED, keeps_exact_order, query, refusal
from tidegate.dialects.spark.text import name, sort_keys
from tidegate.optimizer import optimize
from tidegate.plan.nodes import Scan, Values

START = datetime(2024, 1, 1, tzinfo=UTC)
STREAMS = "".join(f"CREATE STREAM {each} (ts TIMESTAMP, k STRING, v INT);" for each in "ab")


def natively(spark, case):
    """Return the frame of a query's result, with each input as constant rows."""
    plan, views = optimize(case.plan), {}
    spark.conf.set("spark.sql.session.timeZone", plan.zone)
    for node in plan.nodes:
        step = node
        if isinstance(node, Scan):
            step = Values(node.schema, tuple(case.frames[node.name][node.schema.names].rows()))
        written = query(step, [views[source] for source in node.inputs], plan.zone)
        views[node] = written.view(f"step_{node.id}")
        spark.sql(written.sql).createOrReplaceTempView(views[node].name)
    result = plan.outputs["result"]
    columns, order = map(name, result.schema.names), sort_keys(views[result].order)
    ordered = f"ORDER BY {', '.join(order)}" if order else ""
    return spark.sql(f"SELECT {', '.join(columns)} FROM {views[result].name} {ordered}")


def case_of(sql, zone="UTC", **rows):
    return Query(compile_sql(STREAMS + sql, zone), rows, zone)


def agree(spark, case):
    with settings_kept(spark):
        found = pl.from_arrow(natively(spark, case).toArrow())
    found = found.with_columns(pl.col(pl.Datetime("us", "*")).dt.convert_time_zone("UTC"))
    arranged = list if keeps_exact_order(case.plan.outputs["result"]) else Counter
    expected = case.run(case.plan).rows
    assert expected
    assert arranged(map(comparable, found.rows())) == arranged(expected)


@pytest.mark.parametrize(
    ("zone", "changes"),
    [
        ("Europe/London", ["2024-03-31T01:00Z", "2024-10-27T01:00Z"]),
        pytest.param(
            "Australia/Lord_Howe", ["2024-04-06T15:00Z", "2024-10-05T15:30Z"], marks=in_full
        ),
        pytest.param("America/Santiago", ["2024-04-07T03:00Z", "2024-09-08T04:00Z"], marks=in_full),
        pytest.param("Pacific/Apia", ["2011-12-30T10:00Z"], marks=in_full),
        pytest.param("Asia/Kathmandu", ["1970-01-01T00:00Z"], marks=in_full),
    ],
)
def test_windows_follow_the_clocks_as_the_embedded_ones_do(spark, zone, changes):
    windows = [
        "TUMBLE(a, ts, INTERVAL '1' DAY)",
        "TUMBLE(a, ts, INTERVAL '90' MINUTE)",
        "TUMBLE(a, ts, INTERVAL '1' HOUR, INTERVAL '-10' MINUTE)",
        "HOP(a, ts, INTERVAL '2' HOUR, INTERVAL '5' HOUR, INTERVAL '1' HOUR)",
        "HOP(a, ts, INTERVAL '3' HOUR, INTERVAL '1' HOUR)",
        "HOP(a, ts, INTERVAL '20' MINUTE, INTERVAL '50' MINUTE)",
        "CUMULATE(a, ts, INTERVAL '30' MINUTE, INTERVAL '3' HOUR)",
    ]
    times = [
        datetime.fromisoformat(change) + timedelta(minutes=15 * quarter)
        for change in changes
        for quarter in range(-8, 9)
    ]
    each = (
        f"SELECT {n} AS n, ts, window_start, window_end FROM {w}" for n, w in enumerate(windows)
    )
    agree(spark, case_of(" UNION ALL ".join(each), zone, a=[(time, "k", 1) for time in times]))


def readings(*rows):
    return [(START + timedelta(seconds=second), key, value) for second, key, value in rows]


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT k FROM (SELECT k, 8 / v AS ratio FROM a) WHERE k = 'y' AND ratio > 0",
        "SELECT k FROM a WHERE NOT EXISTS (SELECT 1 FROM b WHERE a.k = b.k AND b.v / a.v > 9)",
    ],
)
def test_no_later_step_hides_a_failure(spark, sql):
    rows = readings((1, "x", 0), (2, "y", 2))
    case = case_of(sql, a=rows, **({"b": rows} if " b " in sql else {}))
    embedded = case.run(case.plan)
    assert embedded.rejected or embedded.failed
    with settings_kept(spark), pytest.raises(Exception, match=FAILED + "[0-9a-f]{24}"):
        natively(spark, case).collect()


def test_a_windowed_count_is_planned_with_no_guard_and_no_position(spark):
    case = case_of(
        """SELECT k, window_start, COUNT(*) FROM TUMBLE(a, ts, INTERVAL '10' MINUTE)
           WHERE v > 0 GROUP BY k, window_start, window_end""",
        a=readings((1, "x", 1)),
    )
    with settings_kept(spark):
        plan = natively(spark, case)._jdf.queryExecution().optimizedPlan().toString()
    assert plan.count("Aggregate") == 1
    assert "raise_error" not in plan
    assert "_tg_position" not in plan


def test_a_step_that_depends_on_how_streams_were_merged_is_refused():
    both = "(SELECT * FROM a UNION ALL SELECT * FROM b)"

    def refusals(sql):
        plan = case_of(sql).plan
        return [each for node in plan.nodes if (each := refusal(node, "UTC"))]

    assert refusals(f"SELECT k, SUM(v) FROM {both} GROUP BY k") == []
    (found,) = refusals(f"SELECT k, array_agg(v) FROM {both} GROUP BY k")
    assert "merged" in found.message
    assert found.span
