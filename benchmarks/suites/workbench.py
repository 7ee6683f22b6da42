"""The server: a check of a large flow, and what a watching browser costs a fast stream."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from statistics import median

from playwright.sync_api import Browser, sync_playwright

from benchmarks import tables
from benchmarks.runner import Runner
from benchmarks.usage import cpu_seconds
from benchmarks.workspace import emptied
from tests.server.serving import Served, write
from tests.servers.process import program, until

NODES, CHECKS, MOST_CHECK_MS = 200, 21, 200
RATE, ROWS_IN_A_POST = 100_000, 10_000
WARMING_SECONDS, PACED_SECONDS, FLAT_OUT_SECONDS, TURNS = 0.5, 4, 3, 4
MOST_SLOWING = 0.10
WATCHED = """
CREATE STREAM readings (sensor STRING, value DOUBLE);
CREATE STREAM fahrenheit AS SELECT ts, sensor, value * 1.8 + 32 AS degrees FROM readings;
CREATE STREAM means AS SELECT sensor, window_start, AVG(degrees) AS mean
FROM TUMBLE(fahrenheit, ts, INTERVAL '1' SECOND) GROUP BY sensor, window_start, window_end;
CREATE SINK kept FROM means WITH (url = 'means.jsonl');
"""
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
        rows += _watching(folder)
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
        mean = [{"name": "value", "value": f"AVG(value) + {number}"}]
        type_, settings = [
            ("filter", {"where": f"value > {number}"}),
            ("compute", {"columns": [{"name": "scaled", "value": f"value * {number} + 32"}]}),
            ("filter", {"where": f"scaled < {1000 * number} AND sensor <> 'spare'"}),
            ("window", {"size": f"{branch + 1} min"}),
            ("aggregate", {"by": ["sensor"], "results": mean}),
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
    alone, watched = [], []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"))
        for _ in range(TURNS):
            alone.append(_turn(folder, None))
            watched.append(_turn(folder, browser))
    (share, most), (watched_share, watched_most) = (
        map(median, zip(*each, strict=True)) for each in (alone, watched)
    )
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


def _turn(folder: Path, browser: Browser | None) -> tuple[float, float]:
    """Each has a new server, which would otherwise still be storing the rows of the last."""
    with Served(write(emptied(folder), {"main.sql": WATCHED})) as served:
        _posted(served, WARMING_SECONDS, RATE)
        with _watcher(browser, served) if browser else nullcontext():
            _posted(served, WARMING_SECONDS, RATE)
            return _measures(served)


@contextmanager
def _watcher(browser: Browser, served: Served) -> Iterator[None]:
    with browser.new_context(viewport={"width": 1366, "height": 768}) as context:
        page = context.new_page()
        page.goto(f"{served.url}/?token={served.token}#/operations/live")
        page.locator(".chart canvas").nth(1).wait_for()
        yield


def _measures(served: Served) -> tuple[float, float]:
    started, used = time.monotonic(), cpu_seconds(served.process.pid)
    rate = _posted(served, PACED_SECONDS, RATE)
    share = (cpu_seconds(served.process.pid) - used) / (time.monotonic() - started)
    return share * RATE / rate, _posted(served, FLAT_OUT_SECONDS, None)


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
