"""Generated streams with rows behind the watermark, and a way to run a query on them."""

from collections import Counter
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from hypothesis import settings
from hypothesis import strategies as st

from tests.cases.harness import Query, comparable, compile_sql
from tidegate.optimizer import optimize

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=40)
batch_sizes = st.lists(st.integers(1, 6), min_size=1, max_size=4)
delays = st.sampled_from([0, 1, 3, 8])
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class Row(NamedTuple):
    number: int
    time: int
    key: str | None
    value: int | None
    met: float


def at(seconds):
    return EPOCH + timedelta(seconds=seconds)


@st.composite
def streams(draw, values=st.none() | st.integers(-3, 9)):  # noqa: B008
    """Return a watermark delay, and rows whose time in seconds mostly rises."""
    delay, rows, clock, met = draw(delays), [], -4, float("-inf")
    steps = st.tuples(st.integers(0, 3), st.sampled_from([0, 0, 0, 1, 2, 4, 9]))
    items = st.tuples(steps, st.sampled_from(["a", "a", "b", None]), values)
    for (step, behind), key, value in draw(st.lists(items, min_size=4, max_size=24)):
        clock += step
        rows.append(Row(len(rows) + 1, clock - behind, key, value, met))
        met = max(met, clock - behind - delay)
    return delay, rows


def run(select, sizes, *, keyed=(), **inputs):
    """Return the rows and the late rows, having checked that batching changes neither."""
    declarations = "".join(
        f"CREATE STREAM {name} (ts TIMESTAMP, k STRING, v BIGINT, n BIGINT, "
        f"{'PRIMARY KEY (k),' * (name in keyed)} "
        f"WATERMARK FOR ts AS ts - INTERVAL '{delay}' SECOND);"
        for name, (delay, _) in inputs.items()
    )
    tables = {
        name: [(at(row.time), row.key, row.value, row.number) for row in rows]
        for name, (_, rows) in inputs.items()
    }
    query = Query(compile_sql(declarations + select), tables)
    plan = optimize(query.plan)
    whole = query.run(plan)
    assert query.run(plan, sizes) == whole
    return Counter(whole.rows), whole.late


def bag(rows):
    return Counter(map(comparable, rows))
