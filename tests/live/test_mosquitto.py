"""The command, in a process of its own, on a real broker."""

import json
import signal
import subprocess
from contextlib import contextmanager

import pytest

from tests.commands import COMMAND
from tests.servers.process import until


@contextmanager
def started(folder, *arguments):
    """Yield the process, and functions that give what it has printed and logged so far."""
    out, err = folder / "out.txt", folder / "err.txt"
    with (
        out.open("w") as printed,
        err.open("w") as logged,
        subprocess.Popen(
            [*COMMAND, *arguments], cwd=folder, stdout=printed, stderr=logged
        ) as process,
    ):
        try:
            yield process, out.read_text, err.read_text
        finally:
            process.kill()
    assert "Traceback" not in err.read_text(), err.read_text()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_query_prints_at_once_and_stops_cleanly(tmp_path, mosquitto, number):
    mosquitto.publish("plant/a", ['{"value": 1}'], retain=True)
    query = ["sql", "SELECT sensor, value FROM r", "--report", "report.json"]
    with started(tmp_path, *query, "--input", f"r={mosquitto.url('plant/{sensor}')}") as (
        run,
        out,
        err,
    ):
        until(lambda: out().count("\n") == 1, 60, err)
        mosquitto.publish("plant/b", ["{", "21.5"])
        until(lambda: out().count("\n") == 2, 60, err)
        run.send_signal(number)
        assert run.wait(60) == 0
    assert list(map(json.loads, out().splitlines())) == [
        {"sensor": "a", "value": 1},
        {"sensor": "b", "value": 21.5},
    ]
    assert "r: connected" in err()
    assert "3 rows read, 2 accepted, 1 rejected" in err()
    assert json.loads((tmp_path / "report.json").read_text())["inputs"]["r"]["rejected"] == 1
    assert not (tmp_path / ".tidegate").exists()


def test_what_is_published_while_it_is_down_is_not_late(tmp_path, mosquitto):
    (tmp_path / "a.sql").write_text(f"""
        CREATE STREAM r (ts TIMESTAMP) WITH (url = '{mosquitto.url("r")}', delay = '1 min');
        CREATE STREAM n AS SELECT COUNT(*) AS n FROM TUMBLE(r, ts, INTERVAL '100' SECOND)
        GROUP BY window_start, window_end;
        CREATE SINK counts FROM n WITH (url = 'n.jsonl');""")
    payloads = [json.dumps({"ts": 1_700_000_000 + second}) for second in range(461)]

    def counts():
        path = tmp_path / "n.jsonl"
        return path.read_text().split() if path.exists() else []

    with started(tmp_path, "run", ".") as (run, _, err):
        until(lambda: "r: connected" in err(), 60, err)
        mosquitto.publish("r", payloads[:170])
        until(counts, 60, err)
    mosquitto.publish("r", payloads[170:])
    with started(tmp_path, "run", ".") as (run, _, err):
        until(lambda: len(counts()) == 4, 60, err)
        run.terminate()
        assert run.wait(60) == 0
    assert counts() == ['{"n":100}'] * 4
    assert "461 accepted" in err()
    assert "late" not in err()
