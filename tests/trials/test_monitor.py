"""`--monitor`, `--log json` and systemd's notices, on a real process."""

import json
import os
import re
import socket
import subprocess

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.commands import COMMAND, ROOT
from tests.servers.process import LOOPBACK, free_port, listens, until

PROGRAM = """
stream Level { ts : Timestamp  value : Float }
alarm High { from Level as l when l.value > 5 }
"""


def test_a_run_shows_its_health_and_logs_json(shell, cleanup):
    ingest, away, port = free_port(), free_port(), free_port()
    shell.write("a.tide", PROGRAM)
    notices = cleanup.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
    notices.bind(f"\0tidegate-{port}")
    notices.settimeout(60)
    options = ["--input", f"Level=http://{LOOPBACK}:{ingest}", "--monitor", str(port)]
    options += ["--output", f"alarms=tcp://{LOOPBACK}:{away}", "--log", "json"]
    run = subprocess.Popen(
        [*COMMAND, "run", ".", *options],
        cwd=shell.folder,
        env=os.environ | {"NOTIFY_SOCKET": f"@tidegate-{port}"},
        stderr=subprocess.PIPE,
    )
    cleanup.enter_context(run)
    cleanup.callback(run.kill)
    client = cleanup.enter_context(
        httpx.Client(base_url=f"http://{LOOPBACK}:{port}", trust_env=False)
    )

    def figures():
        families = text_string_to_metric_families(client.get("/metrics").text)
        return {(s.name, *s.labels.values()): s.value for each in families for s in each.samples}

    until(lambda: b"READY=1" in notices.recv(100))
    until(lambda: client.get("/health").status_code == 200 and listens(ingest))
    for payload in (b"7", b"high"):
        client.post(f"http://{LOOPBACK}:{ingest}", content=payload)
    until(lambda: figures().get(("tidegate_input_rows_total", "rejected", "Level")) == 1)
    until(lambda: figures().get(("tidegate_output_connected", "output", "alarms")) == 0)
    found, health = figures(), client.get("/health")
    assert (
        found["tidegate_alarms_total", "raised"]
        == found["tidegate_output_waiting_rows", "output", "alarms"]
        == 1
    )
    assert (health.status_code, found["tidegate_healthy",]) == (503, 0)
    assert "refused" in health.json()["problems"][0]
    documented = re.findall(r"`(\w+)`", (ROOT / "docs" / "live.md").read_text())
    assert {key[0].removeprefix("tidegate_") for key in found if "tidegate" in key[0]} <= {
        *documented
    }

    run.terminate()
    lines = [json.loads(line) for line in run.stderr]
    assert run.wait() == 0
    assert {line["level"] for line in lines} == {"info", "warning"}
    assert "2 rows read" in lines[-1]["message"]


@pytest.mark.parametrize("address", ["metrics", "70000"])
def test_a_wrong_address_is_an_error_in_the_chosen_form(shell, address):
    shell.write("a.tide", PROGRAM)
    wrong = shell("run", ".", "--input", "Level=sim://", "--monitor", address, "--log", "json")
    assert (wrong.status, json.loads(wrong.err)["level"]) == (2, "error")
