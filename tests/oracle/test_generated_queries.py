"""Set TIDEGATE_ORACLE_EXAMPLES to try that many new queries of each kind, and not a fixed few."""

import os
from collections import Counter
from datetime import UTC

import duckdb
import polars as pl
import pytest
from hypothesis import HealthCheck, given, note, settings
from hypothesis import strategies as st

from tests.cases.harness import Query, comparable, compile_sql
from tests.oracle.inputs import DECLARATIONS, DELAY_SECONDS, NAMES, generate_rows
from tests.oracle.queries import KINDS, QueryWriter
from tidegate.optimizer import optimize

LONG_RUN = int(os.environ.get("TIDEGATE_ORACLE_EXAMPLES", "0"))

for_each_kind = pytest.mark.parametrize("kind", KINDS)
generated = given(random=st.randoms(use_true_random=True))
seeded = settings(
    max_examples=LONG_RUN or 6,
    derandomize=not LONG_RUN,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)


def generate(random, kind, *, hazards):
    """Return a query with a step of this kind, and DuckDB's text for it.

    With `hazards`, expressions can fail and rows can be late, for which DuckDB has no answer.
    """
    kinds = [kind, *random.choices(KINDS, k=random.randint(0, 2))]
    random.shuffle(kinds)
    ours, theirs = QueryWriter(random, may_fail=hazards).write(kinds)
    rows = {name: generate_rows(random, DELAY_SECONDS * (4 if hazards else 1)) for name in NAMES}
    query = Query(compile_sql(DECLARATIONS + ours), rows)
    note(ours)
    for name, frame in query.frames.items():
        note(f"{name}:\n{frame.write_csv(datetime_format='%M:%S', null_value='NULL')}")
    return query, theirs


def batch_sizes(random):
    sizes = random.choices([1, 2, 3, 7, 20], k=3)
    note(f"batch sizes: {sizes}")
    return sizes


@pytest.fixture(scope="module")
def database():
    with duckdb.connect(config={"threads": 1}) as connection:
        yield connection


def rows_from_duckdb(database, text, frames):
    for name, frame in frames.items():
        database.register("frame", frame.with_columns(pl.col("ts").dt.replace_time_zone(None)))
        database.execute(f"CREATE OR REPLACE TABLE {name} AS FROM frame")
    rows = database.execute(text).fetchall()
    return [
        comparable([c.replace(tzinfo=UTC) if hasattr(c, "tzinfo") else c for c in r]) for r in rows
    ]


@for_each_kind
@seeded
@generated
def test_results_agree_with_duckdb(database, kind, random):
    query, theirs = generate(random, kind, hazards=False)
    result = query.run(optimize(query.plan), batch_sizes(random))
    assert Counter(result.rows) == Counter(rows_from_duckdb(database, theirs, query.frames))
    assert (result.late, result.rejected, result.failed) == (set(), set(), 0)


@for_each_kind
@seeded
@generated
def test_late_and_failing_rows_do_not_depend_on_how_a_query_runs(tmp_path_factory, kind, random):
    query, _ = generate(random, kind, hazards=True)
    optimized = optimize(query.plan)
    result = query.run(optimized)
    assert query.run(query.plan) == result, "not optimized"
    assert query.run(optimized, batch_sizes(random)) == result, "in batches"
    snapshot = tmp_path_factory.getbasetemp() / "generated-state"
    assert query.run(optimized, [15], snapshot) == result, "restored after each batch"
