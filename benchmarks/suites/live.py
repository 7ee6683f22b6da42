"""From a message to its action over Mosquitto, at QoS 1 with the journal on."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median, quantiles

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from benchmarks import tables
from benchmarks.process import Command
from benchmarks.runner import Runner
from benchmarks.workspace import REPOSITORY
from tests.servers.mosquitto import ROOMY, Mosquitto
from tests.servers.process import LOOPBACK, until

SECONDS = 15
MOST_ADDED_MS = 5
MOST_CORE_SHARE, MOST_BUSY_MS = 0.30, 30
DEVICES = """
stream Reading { ts : Timestamp  n : Integer  sensor : String  value : Float }
action Report { Note(n as Integer); }
device Relay { action Report; }
"""
POLICY = "policy Echo { from Reading as r when r.value > 1000 execute Relay.Note(r.n) }"
SETTINGS = """
[inputs.Reading]
url = "{readings}"
[actions.Relay]
url = "{commands}"
"""


@dataclass(frozen=True)
class Trial:
    milliseconds: list[float]
    core_share: float

    @property
    def p99(self) -> float:
        return quantiles(self.milliseconds, n=100)[-1]


def run(runner: Runner) -> str:
    folder = runner.workspace / "runs" / "live"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    with Mosquitto(folder, *ROOMY, "set_tcp_nodelay true") as broker:
        driver = [sys.executable, REPOSITORY / "benchmarks/drivers/paho_echo.py", str(broker.port)]
        echo = trial(broker, driver, rate=100, every=1)
        one = trial(broker, project(folder / "one", broker, rules=1), rate=100, every=1)
        many = trial(broker, project(folder / "many", broker, rules=100), rate=1000, every=50)
    sync = _sync_p99(folder)
    cases = [
        ("a bare paho echo, 100 a second", echo, "", None),
        (
            "one rule, 100 a second",
            one,
            f"p99 within {MOST_ADDED_MS} ms and one sync ({sync:.1f} ms) of the echo",
            one.p99 <= echo.p99 + MOST_ADDED_MS + sync,
        ),
        (
            "100 rules, 1,000 a second",
            many,
            f"under {MOST_CORE_SHARE:.0%} of a core, and p99 under {MOST_BUSY_MS} ms",
            many.core_share < MOST_CORE_SHARE and many.p99 < MOST_BUSY_MS,
        ),
    ]
    rows = [
        [
            *(name, tables.number(median(each.milliseconds)), tables.number(each.p99)),
            *(f"{each.core_share:.0%}", target, "" if met is None else tables.verdict(met)),
        ]
        for name, each, target, met in cases
    ]
    return tables.table(["case", "median ms", "p99 ms", "share of a core", "target", "met"], rows)


def project(folder: Path, broker: Mosquitto, rules: int) -> Command:
    """One policy answers the probes. The others are alarms for each sensor, with a timer."""
    alarms = (
        f"alarm A{n} {{ from Reading as r per r.sensor when r.value > {80 + n} for 1 min }}"
        for n in range(1, rules)
    )
    folder.mkdir()
    (folder / "rules.tide").write_text("\n".join([DEVICES, POLICY, *alarms]))
    urls = {name: broker.url(name) for name in ("readings", "commands")}
    (folder / "tidegate.toml").write_text(SETTINGS.format(**urls))
    return [sys.executable, "-m", "tidegate", "run", folder, "--output", f"alarms={folder}/a.jsonl"]


def trial(broker: Mosquitto, command: Command, *, rate: int, every: int) -> Trial:
    """Send at a steady rate. One message in `every` is a probe, which must be answered."""
    client, sender = broker.client("commands"), Client(CallbackAPIVersion.VERSION2)
    sender.max_inflight_messages = 1000
    sender.connect(LOOPBACK, broker.port)
    sender.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    sender.loop_start()

    def send(number: int) -> float:
        is_probe = number % every == 0
        reading = {
            "ts": time.time_ns() // 10**6,
            "n": number,
            "sensor": "probe" if is_probe else f"s{number % 1000}",
            "value": 1001.0 if is_probe else number * 7919 % 85,
        }
        sent = time.monotonic()
        sender.publish("readings", json.dumps(reading), qos=1)
        return sent

    with _running(command, broker.folder / "log.txt") as process:
        until(lambda: send(-every) and client.messages)
        time.sleep(1)
        started, used, sent = time.monotonic(), _cpu_seconds(process), []
        for number in range(rate * SECONDS):
            time.sleep(max(started + number / rate - time.monotonic(), 0))
            sent.append(send(number))
        share = (_cpu_seconds(process) - used) / (time.monotonic() - started)

        def answered() -> dict[int, float]:
            numbered = ((json.loads(each.payload)["n"], each) for each in client.messages[:])
            return {number: each.timestamp for number, each in numbered if number >= 0}

        until(lambda: len(answered()) == len(sent) // every)
    client.close()
    sender.disconnect()
    sender.loop_stop()
    return Trial([1000 * (came - sent[number]) for number, came in answered().items()], share)


@contextmanager
def _running(command: Command, log: Path) -> Iterator[int]:
    with log.open("ab") as file, subprocess.Popen(command, stdout=file, stderr=file) as process:
        try:
            yield process.pid
        finally:
            process.terminate()


def _cpu_seconds(process: int) -> float:
    user, system = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def _sync_p99(folder: Path) -> float:
    milliseconds = []
    with (folder / "sync").open("wb", buffering=0) as file:
        for _ in range(300):
            started = time.monotonic()
            file.write(bytes(200))
            os.fdatasync(file.fileno())
            milliseconds.append(1000 * (time.monotonic() - started))
            time.sleep(0.01)
    return quantiles(milliseconds, n=100)[-1]
