"""Every key raises at once, and flaps. TIDEGATE_STORM sets how many there are."""

import os
import socket
import threading
import time
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import polars as pl
import pytest

from tests.live import fake
from tidegate.runtime.dispatch.commands import TARGETS_AT_ONCE
from tidegate.storage.controls import EVERYTHING, Controls, Hold

KEYS = int(os.environ.get("TIDEGATE_STORM", 2000))
DESIGN = """
stream Reading { ts : Timestamp  machine : String  value : Float }
action Switch { On(); Off(); }
device Fan { source state as String; action Switch; }
device Dead { action Switch; }
device Slow { action Switch; }
alarm Hot {
  from Reading as r
  per r.machine
  when r.value > 90
  execute Fan[id = r.machine].On()
  execute Dead[id = r.machine].On()
  execute Slow[id = r.machine].On()
  on clear execute Fan[id = r.machine].Off()
}
"""
SETTINGS = """
[inputs]
Reading.url = "fake://readings"
Fan.url = "fake://reports"
[outputs]
actions.url = "actions.jsonl"
[actions.Fan]
url = "fake://fans"
rate = "2 per hr"
expires = "1 hr"
confirm.within = "1 hr"
[actions.Dead]
url = "http://127.0.0.1:{dead}/{{id}}"
expires = "never"
[actions.Slow]
url = "http://127.0.0.1:{slow}/{{id}}"
expires = "3 s"
timeout = "1 hr"
"""


@pytest.fixture
def slow():
    """A webhook that answers nobody until it is told to."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.asked.append(self.headers["Idempotency-Key"])
            self.rfile.read(int(self.headers["Content-Length"]))
            server.go_on.wait()
            self.send_response_only(204)
            self.end_headers()

    class Server(ThreadingHTTPServer):
        request_queue_size = 2 * TARGETS_AT_ONCE

    with Server(("127.0.0.1", 0), Handler) as server:
        server.asked, server.go_on = [], threading.Event()
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        yield server
        server.go_on.set()
        server.shutdown()


@pytest.fixture
def dead():
    with socket.socket() as taken:
        taken.bind(("127.0.0.1", 0))
        yield taken.getsockname()[1]


def test_a_storm_holds_up_nothing_and_each_action_ends_truly(tmp_path, monkeypatch, slow, dead):
    topics, machines = fake.install(monkeypatch), [f"m{n}" for n in range(KEYS)]
    (tmp_path / "plant.tide").write_text(DESIGN)
    (tmp_path / "tidegate.toml").write_text(SETTINGS.format(dead=dead, slow=slow.server_port))

    def until(condition):
        running.until(lambda: topics["readings"].pump() or condition())

    def count(status):
        return running.run.report.actions.get(status, 0)

    with fake.Running(tmp_path).until_listening() as running:
        for value in 95, 20, 95:
            now = time.time_ns() // 10**6
            topics["readings"].publish(
                *({"ts": now, "machine": m, "value": value} for m in machines)
            )
        # Each of the slow webhook's threads hangs from here on, and the dead one refuses.
        until(lambda: count("sent") == 2 * KEYS)
        for first in range(0, KEYS, KEYS // 20):
            reporting = machines[first : first + KEYS // 20]
            topics["reports"].publish(*({"id": each, "state": "on"} for each in reporting))
            until(lambda first=first: count("confirmed") > 2 * first)
        until(lambda: count("confirmed") == 2 * KEYS)
        until(lambda: count("expired") >= 2 * (KEYS - TARGETS_AT_ONCE))
        with closing(Controls(tmp_path / ".tidegate")) as controls:
            controls.hold(Hold(EVERYTHING, running.run.now))
        until(lambda: count("pending") <= 2 * TARGETS_AT_ONCE)
        slow.go_on.set()
        until(lambda: not count("pending"))
        running.stop()

    rows = pl.read_ndjson(tmp_path / "actions.jsonl", infer_schema_length=None)
    courses = rows.group_by("id").agg(
        pl.col("status").str.join(" "), device=pl.col("target").first().str.extract(r"\w+", 0)
    )
    found = {
        (device, course): n
        for device, course, n in courses.group_by("device", "status").len().rows()
    }
    assert found.pop(("Fan", "pending sent confirmed")) == len(topics["fans"].received) == 2 * KEYS
    assert found.pop(("Fan", "suppressed")) == KEYS
    assert found.pop(("Dead", "pending suppressed")) == 2 * KEYS
    assert found.pop(("Slow", "pending sent"), 0) == len(slow.asked) <= TARGETS_AT_ONCE
    assert found.pop(("Slow", "pending suppressed"), 0) <= 2 * TARGETS_AT_ONCE
    assert list(found) == [("Slow", "pending expired")]
