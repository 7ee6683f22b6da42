"""What a row costs in a changing relation, as its window grows and as idle keys pile up."""

from collections.abc import Callable
from functools import partial
from time import perf_counter

import numpy as np
import polars as pl

import tidegate as tg
from benchmarks import tables
from benchmarks.data import SEED, START_MS
from benchmarks.results import Result
from benchmarks.runner import Runner
from tidegate.engines.embedded import SORTED_DELAY, Engine, Feed

ROWS = 1_000_000
RANGES = (10, 1_000, 100_000)
KEYS = 100
PROBES = 200
MOST_SLOWDOWN = 2

_STREAM = "CREATE STREAM s (ts TIMESTAMP, k STRING, v DOUBLE) WITH (url = 'unread.jsonl');"
_INSERTED = "STREAMING ON INSERTION FROM s"
SLIDING = {
    "sum-by-time": "SELECT SUM(v), COUNT(*) FROM s [RANGE {rows} ms TIME SYNC 1 TUPLE]",
    "min-max-by-tuples": "SELECT MIN(v), MAX(v) FROM s [RANGE {rows} TUPLES SYNC 1 TUPLE]",
    "mean-of-each-key": f"SELECT k, AVG(v), MAX(v) {_INSERTED} [{{rows}} ms] GROUP BY k",
    "stddev-latest": "SELECT STDDEV(v), LATEST(v) FROM s [RANGE {rows} TUPLES SYNC 1 TUPLE]",
    "count-distinct": "SELECT COUNT(DISTINCT v) FROM s [RANGE {rows} TUPLES SYNC 1 TUPLE]",
}
KEYED = {
    "group-by": f"SELECT k, SUM(v) {_INSERTED} GROUP BY k",
    "partition-by": f"SELECT k, MAX(v) {_INSERTED} [PARTITION BY k ROWS 3] GROUP BY k",
    "join": f"SELECT a.k, b.v {_INSERTED} [now] a JOIN s [PARTITION BY k ROWS 1] b ON a.k = b.k",
    "collapse": f"SELECT k, top.v {_INSERTED} [1 day] GROUP BY k COLLAPSE v INTO top USING v DESC",
}


def run(runner: Runner) -> str:
    count = runner.rows or ROWS
    ranges = [min(each, count // 10) for each in RANGES]
    sliding = []
    for name, query in SLIDING.items():
        queries = [query.format(rows=each) for each in ranges]
        measures = [partial(_measure, runner, each, count, KEYS) for each in queries]
        if results := _results(runner, name, count, measures):
            sliding.append(_line(name, results, count))
    keyed = []
    for name, query in KEYED.items():
        # With few keys there are as few rows, so that a key is as busy in both.
        measures = [partial(_measure, runner, query, keys, keys) for keys in (KEYS, count)]
        if results := _results(runner, name, count, measures):
            few, many = (each.seconds for each in results)
            figures = (results[-1].baseline[0] / count * 1e6, few * 1e3, many * 1e3, many / few)
            verdict = tables.verdict(many / few <= MOST_SLOWDOWN)
            keyed.append([name, *map(tables.number, figures), verdict])
    verdict = f"at most {MOST_SLOWDOWN}"
    costs = [f"µs a row, {each:,} in the window" for each in ranges]
    alone = [f"ms for one row alone, {each:,}" for each in (ranges[0], ranges[-1])]
    idle = ["µs a new key", f"ms for one row, {KEYS} keys", f"with {count:,}"]
    return "\n\n".join(
        [
            f"{count:,} rows, one each millisecond, and an evaluation for each.",
            tables.table(["query", *costs, "ratio", verdict, *alone], sliding),
            tables.table(["query", *idle, "ratio", verdict], keyed),
        ]
    )


def _line(name: str, results: list[Result], count: int) -> list[str]:
    costs = [each.baseline[0] / count * 1e6 for each in results]
    ratio = costs[-1] / costs[0]
    alone = (tables.number(each.seconds * 1e3) for each in (results[0], results[-1]))
    verdict = tables.verdict(ratio <= MOST_SLOWDOWN)
    return [name, *map(tables.number, (*costs, ratio)), verdict, *alone]


def _results(
    runner: Runner, name: str, count: int, measures: list[Callable[[], Result]]
) -> list[Result]:
    case = f"relations-{name}-{count}"
    for number, measure in enumerate(measures):
        if runner.wants(name) and not runner.is_done(case, str(number)):
            runner.results.put(case, str(number), measure())
    found = [runner.results.get(case, str(number)) for number in range(len(measures))]
    return [each for each in found if each] if all(found) else []


def _measure(runner: Runner, query: str, count: int, keys: int) -> Result:
    """`baseline` is the time for all the rows, and `samples` that for each single row after."""
    program = runner.workspace / "data" / "relation.sql"
    program.parent.mkdir(parents=True, exist_ok=True)
    program.write_text(f"{_STREAM} CREATE STREAM result AS {query}")
    app = tg.load(program)
    engine = Engine(app.plan(app.catalog.stream("result")), {"s": Feed("s", SORTED_DELAY)})
    numbers = np.arange(count + PROBES)
    rows = pl.select(
        ts=pl.lit(pl.Series((START_MS + numbers) * 1_000)).cast(pl.Datetime("us", "UTC")),
        k=pl.lit(pl.Series(numbers % keys)).cast(pl.String),
        v=np.random.default_rng(SEED).integers(0, 10_000, len(numbers)) / 100,
    )

    def seconds(batch: pl.DataFrame) -> float:
        started = perf_counter()
        engine.step({"s": batch})
        return perf_counter() - started

    together = sum(map(seconds, rows.head(count).iter_slices(engine.batch_rows)))
    return Result(list(map(seconds, rows.tail(PROBES).iter_slices(1))), [together])
