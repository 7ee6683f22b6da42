"""The server: a check of a large flow, and what a watching browser costs a fast stream."""

import json
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from statistics import mean, median

from playwright.sync_api import Page, sync_playwright

from benchmarks import tables
from benchmarks.runner import Runner
from benchmarks.usage import cpu_seconds
from benchmarks.workspace import emptied
from tests.server.serving import Served, write
from tests.servers.process import program, until

NODES, CHECKS, MOST_CHECK_MS = 200, 21, 200
RATE, ROWS_IN_A_POST = 100_000, 10_000
PACED_SECONDS, TURN_SECONDS, ROUNDS = 20, 2, 6
MOST_SLOWING = 0.10
WATCHED = """
CREATE STREAM readings (sensor STRING, value DOUBLE);
CREATE STREAM fahrenheit AS SELECT ts, sensor, value * 1.8 + 32 AS degrees FROM readings;
CREATE STREAM means AS SELECT sensor, window_start, AVG(degrees) AS mean
FROM TUMBLE(fahrenheit, ts, INTERVAL '1' SECOND) GROUP BY sensor, window_start, window_end;
CREATE SINK kept FROM means WITH (url = 'means.jsonl');
"""
_HIDE = "value => void Object.defineProperty(document, 'hidden', {value, configurable: true})"
"""A hidden page asks for nothing and draws nothing."""
_POST = b"".join(
    b'{"sensor":"s%d","value":%.2f}\n' % (n % 100, n * 37 % 1000 / 10)
    for n in range(ROWS_IN_A_POST)
)


def run(runner: Runner) -> str:
    folder, rows = runner.workspace / "runs" / "workbench", []
    if runner.wants("check"):
        with Served(emptied(folder)) as served:
            for case, edited in (("one is edited", 1), ("all are new", NODES)):
                taken = median(_check_ms(served, large_flow(n, edited)) for n in range(CHECKS))
                figures = [f"{taken:.0f} ms", "", "", f"within {MOST_CHECK_MS} ms"]
                met = tables.verdict(taken <= MOST_CHECK_MS)
                rows.append([f"a check of {NODES} nodes, of which {case}", *figures, met])
    if runner.wants("watch"):
        rows += _watching(emptied(folder))
    return tables.table(["case", "unwatched", "watched", "slower by", "target", "met"], rows)


def large_flow(edit: int, edited: int) -> dict[str, object]:
    """One input, and branches of seven steps that each end in an output or an alarm.

    The formulas of the first `edited` steps hold the number of the `edit`.
    """
    columns = [{"name": "sensor", "type": "STRING"}, {"name": "value", "type": "DOUBLE"}]
    source = {"url": "mqtt://localhost/plant/{sensor}", "columns": columns}
    nodes: dict[str, object] = {"n0": {"type": "mqtt_in", "settings": source}}
    for n in range(1, NODES):
        branch, step = divmod(n - 1, 7)
        number = n + NODES * edit * (n <= edited)
        average = [{"name": "value", "value": f"AVG(value) + {number}"}]
        type_, settings = [
            ("filter", {"where": f"value > {number}"}),
            ("compute", {"columns": [{"name": "scaled", "value": f"value * {number} + 32"}]}),
            ("filter", {"where": f"scaled < {1000 * number} AND sensor <> 'spare'"}),
            ("window", {"size": f"{branch + 1} min"}),
            ("aggregate", {"by": ["sensor"], "results": average}),
            ("filter", {"where": f"value > {number}"}),
            ("file_out", {"url": f"out/{n}.jsonl"}),
        ][step]
        if n == NODES - 1 or (step == 6 and branch % 2):
            type_, settings = "alarm", {"per": ["sensor"], "when": f"value > {number}"}
        wires = {"in": [f"n{n - 1 if step else 0}"]}
        nodes[f"n{n}"] = {"type": type_, "inputs": wires, "settings": settings}
    return {"version": 1, "nodes": nodes}


def _check_ms(served: Served, flow: object) -> float:
    body = json.dumps({"files": {"large.flow.json": flow}})
    started = time.perf_counter()
    answer = served.client.post(
        "/api/check", content=body, headers={"content-type": "application/json"}
    )
    taken = time.perf_counter() - started
    found = answer.json()
    assert found["ok"], found["diagnostics"][0]
    assert len(found["flows"]["large.flow.json"]["nodes"]) == NODES
    return 1000 * taken


def _watching(folder: Path) -> list[list[str]]:
    """The browser shares the cores, and draws the input and a stream computed from it."""
    served, twin = (Served(write(folder / name, {"main.sql": WATCHED})) for name in "ab")
    with served, _watcher(served) as page:
        # History is stored in bursts, so only the same rows at the same time compare.
        with twin, ThreadPoolExecutor() as pool:
            _posted(twin, TURN_SECONDS, RATE)
            share, watched_share = pool.map(_share_of_a_core, [twin, served])
        most, watched_most = _most_rates(served, page)
    cases = [
        (
            f"the server's share of a core at {RATE:,} rows a second",
            f"{share:.1%}",
            f"{watched_share:.1%}",
            watched_share / share - 1,
        ),
        ("the most rows a second", f"{most:,.0f}", f"{watched_most:,.0f}", 1 - watched_most / most),
    ]
    target = f"under {MOST_SLOWING:.0%}"
    return [[*cells, f"{x:.1%}", target, tables.verdict(x < MOST_SLOWING)] for *cells, x in cases]


@contextmanager
def _watcher(served: Served) -> Iterator[Page]:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"))
        page = browser.new_page(viewport={"width": 1366, "height": 768})
        _posted(served, TURN_SECONDS, RATE)
        page.goto(f"{served.url}/?token={served.token}#/operations/live")
        page.locator(".chart canvas").nth(1).wait_for()
        yield page


def _share_of_a_core(served: Served) -> float:
    started, used = time.monotonic(), cpu_seconds(served.process.pid)
    rate = _posted(served, PACED_SECONDS, RATE)
    share = (cpu_seconds(served.process.pid) - used) / (time.monotonic() - started)
    return share * RATE / rate


def _most_rates(served: Served, page: Page) -> tuple[float, float]:
    """Return them unwatched and watched. Each kind of turn follows the other as often as itself."""
    _posted(served, TURN_SECONDS, None)
    rates: dict[bool, list[float]] = {True: [], False: []}
    for is_hidden in (True, False, False, True) * ROUNDS:
        page.evaluate(_HIDE, is_hidden)
        rates[is_hidden].append(_posted(served, TURN_SECONDS, None))
    return mean(rates[True]), mean(rates[False])


def _posted(served: Served, seconds: float, rate: int | None) -> float:
    """Post for a time, and return the rows a second that came out of the computed stream."""

    def count() -> int:
        return served.get("streams/fahrenheit/rows", limit=1)["cursor"]

    before, sent, started = count(), 0, time.monotonic()
    while time.monotonic() - started < seconds:
        served.client.post("/api/ingest/readings", content=_POST).raise_for_status()
        sent += ROWS_IN_A_POST
        time.sleep(max(started + sent / rate - time.monotonic(), 0) if rate else 0)
    until(lambda: count() == before + sent)
    return sent / (time.monotonic() - started)
