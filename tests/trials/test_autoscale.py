"""examples/autoscale: both experiments on a virtual clock, and briefly over RabbitMQ."""

import json
import re
import runpy
import subprocess
import sys
from datetime import timedelta
from statistics import mean
from xml.etree import ElementTree

import tidegate as tg
from tests.commands import ROOT

EXAMPLE = ROOT / "examples" / "autoscale"


def experiment(bench):
    city, start = runpy.run_path(str(EXAMPLE / "city.py"))["City"](), bench.now
    # Each round ends when a window has just closed, which is when a command can come.
    for time in (2 * n + 0.25 for n in range(75)):
        messages = {"Request": [], "Response": [], "Usage": []}
        for key, payload in city.run_until(time):
            component, stream, *instance = key.split(".")
            sender = {"component": component, "id": next(iter(instance), None)}
            stamp = {"ts": round(1000 * (start.timestamp() + payload["ts"]))}
            messages[stream].append(json.dumps(payload | sender | stamp))
        for stream, texts in messages.items():
            bench.give(stream, *texts)
        bench.at(start + timedelta(seconds=time))
        for action in bench.take("actions"):
            if action["status"] == "sent":
                city.scale(action["args"]["amount"])
    return city.record


def rises(record):
    return [amount for _, amount in record.actions if amount > 0]


def test_history_scales_in_one_step_and_recovers_sooner():
    with tg.Bench(EXAMPLE, params={"use_history": True}) as bench:
        first = experiment(bench)  # There is no history yet.
        second = experiment(bench.at("61 min"))
    assert set(rises(first)) == {5}
    assert len(rises(second)) == 3 < len(rises(first))
    assert all(
        new < old for new, old in zip(second.recoveries(1500), first.recoveries(1500), strict=True)
    )
    assert mean(first.recoveries(1500)) < 20
    assert first.devices[-1][1] == second.devices[-1][1] == 12


def test_the_loop_closes_over_rabbitmq(rabbitmq, tmp_path):
    broker, plot = rabbitmq.url("").removesuffix("/"), tmp_path / "plot.svg"
    options = ["--broker", broker, "--step", "3", "--plot", plot]
    command = [sys.executable, EXAMPLE / "experiment.py", *options]
    done = subprocess.run(command, capture_output=True, text=True, timeout=240)
    assert done.returncode == 0, done.stderr
    stepwise, from_history = map(int, re.findall(r"(\d+) actions to scale up", done.stdout))
    assert stepwise >= 2
    assert from_history >= 1
    assert "response time, ms" in ElementTree.parse(plot).getroot().itertext()
