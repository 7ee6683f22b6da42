"""One row into a step that holds a million idle keys, against the same step with a hundred."""

from collections.abc import Callable
from functools import partial
from statistics import median, quantiles
from time import perf_counter

from benchmarks import tables
from benchmarks.probes import (
    ACTIVE_KEYS,
    Filled,
    filled_context,
    filled_engine,
    filled_store,
    filled_timers,
)
from benchmarks.results import Result
from benchmarks.runner import Runner
from benchmarks.suites.features import FEATURES

KEYS = 1_000_000
MOST_SLOWDOWN = 2
STEPS = (
    *("tumble", "hop", "session", "count-distinct", "sensor-functions"),
    *("over-rows", "over-range", "over-unbounded", "lag"),
    *("interval-join", "interval-outer-join", "window-join", "temporal-join", "table-join"),
    *("window-top-n", "deduplication"),
    *("pattern", "pattern-of-references", "pattern-of-aggregates"),
)


def run(runner: Runner) -> str:
    keys = runner.rows or KEYS
    folder = runner.workspace / "data"
    folder.mkdir(parents=True, exist_ok=True)
    cases = {name: partial(filled_engine, FEATURES[name], folder) for name in STEPS}
    cases |= {"context": filled_context, "keyed-store": filled_store, "timer-index": filled_timers}
    rows = []
    for name, fill in cases.items():
        case = f"idle-{name}-{keys}"
        if runner.wants(name) and not runner.is_done(case, "one-row"):
            _measure(runner, case, fill, keys)
        probed, filled = runner.results.get(case, "one-row"), runner.results.get(case, "fill")
        if probed and filled:
            few, many = median(probed.baseline), probed.seconds
            slow = quantiles(probed.samples, n=100)[-1]
            figures = (few * 1e6, many * 1e6, slow * 1e6, keys / filled.seconds / 1e6, many / few)
            runner.scores.at_most(
                MOST_SLOWDOWN, f"one row among {keys:,} keys, beside {ACTIVE_KEYS}", many / few
            )
            verdict = tables.verdict(many / few <= MOST_SLOWDOWN)
            rows.append([name, *map(tables.number, figures), verdict])
    header = [
        *("step", f"µs with {ACTIVE_KEYS} keys", f"µs with {keys:,}", "its 99th percentile"),
        *("million new keys a second", "ratio", f"at most {MOST_SLOWDOWN}"),
    ]
    return tables.table(header, rows)


def _measure(runner: Runner, case: str, fill: Callable[[int], Filled], keys: int) -> None:
    result = Result()
    with runner.measuring(case, "one-row", result):
        few, many = fill(ACTIVE_KEYS), fill(keys)
        for into_few, into_many in zip(few.probes, many.probes, strict=True):
            result.baseline.append(_seconds(into_few))
            result.samples.append(_seconds(into_many))
        runner.results.put(case, "fill", Result([many.fill_seconds]))
    runner.results.put(case, "one-row", result)


def _seconds(probe: Callable[[], object]) -> float:
    started = perf_counter()
    probe()
    return perf_counter() - started
