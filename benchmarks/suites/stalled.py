"""Memory while an output takes nothing: its broker is frozen, and the input goes on."""

import json
import os
import signal
from dataclasses import dataclass
from pathlib import Path

from benchmarks import tables
from benchmarks.mqtt_load import COMMANDS, READINGS, MqttLink, mqtt_link
from benchmarks.process import running
from benchmarks.programs import TIDEGATE
from benchmarks.results import Result
from benchmarks.runner import Runner
from benchmarks.throughput import PROBE
from benchmarks.usage import resident_bytes
from benchmarks.workspace import emptied

MESSAGES = 400_000
NOTE_BYTES = 1000
STAGES = 4
MOST_GROWTH = 0.25
"""Of the bytes that arrive in the second half."""
_BURST = 500
_BURSTS_AHEAD = 4

PROGRAM = f"""
CREATE STREAM readings (ts TIMESTAMP, n BIGINT, sensor STRING, note STRING);
CREATE STREAM everything AS SELECT n, sensor, note FROM readings WHERE n >= 0;
CREATE STREAM progress AS SELECT sensor FROM readings WHERE (n + 1) % {_BURST} = 0;
"""
SETTINGS = """
[inputs.readings]
url = "{}"
[outputs.progress]
url = "{}"
[outputs.everything]
url = "{}"
"""


@dataclass(frozen=True)
class Stall:
    count: int
    peaks: list[int]
    """The most memory so far, after each stage."""

    @property
    def growth(self) -> float:
        return (self.peaks[-1] - self.peaks[STAGES // 2 - 1]) / (self.count * NOTE_BYTES / 2)


def run(runner: Runner) -> str:
    wanted = runner.rows or MESSAGES

    def measure() -> Result:
        done = stalled(emptied(runner.workspace / "runs" / "stalled"), wanted)
        return Result(list(done.peaks), baseline=[done.count])

    if (result := runner.measured("stalled", f"stalled-{wanted}", measure)) is None:
        return ""
    stall = Stall(*result.baseline, result.samples)
    counts = [stall.count * stage // STAGES for stage in range(1, STAGES + 1)]
    rows = [
        [f"{count:,}", f"{count * NOTE_BYTES / 1e6:,.0f}", f"{peak / 1e6:,.0f}"]
        for count, peak in zip(counts, stall.peaks, strict=True)
    ]
    return (
        f"{tables.table(['messages waiting', 'their MB', 'peak MB of memory'], rows)}\n\n"
        f"In the second half, memory grew by {stall.growth:.0%} of what arrived (under "
        f"{MOST_GROWTH:.0%}: {tables.verdict(stall.growth < MOST_GROWTH)}). "
        "Afterwards every message was delivered."
    )


def stalled(folder: Path, count: int) -> Stall:
    """Raises unless all is delivered in the end. `count` is rounded down to whole bursts."""
    bursts, project = count // _BURST // STAGES, emptied(folder / "project")
    with mqtt_link(emptied(folder / "in")) as near, mqtt_link(emptied(folder / "out")) as far:
        urls = near.broker.url(READINGS), near.broker.url(COMMANDS), far.broker.url(COMMANDS)
        (project / "relay.sql").write_text(PROGRAM)
        (project / "tidegate.toml").write_text(SETTINGS.format(*urls))
        with running([TIDEGATE, "run", project], folder / "log.txt") as process:
            near.greet(PROBE)
            os.kill(far.broker.process.pid, signal.SIGSTOP)
            try:
                peaks = []
                for stage in range(STAGES):
                    _send(near, range(stage * bursts, (stage + 1) * bursts))
                    peaks.append(resident_bytes(process, "VmHWM"))
            finally:
                os.kill(far.broker.process.pid, signal.SIGCONT)
            count = STAGES * bursts * _BURST
            _await_all(far, count)
    return Stall(count, peaks)


def _send(link: MqttLink, bursts: range) -> None:
    for burst in bursts:
        link.await_answers(burst - _BURSTS_AHEAD)
        link.publish(*map(_reading, range(burst * _BURST, (burst + 1) * _BURST)))
    link.await_answers(bursts.stop)


def _reading(number: int) -> bytes:
    note = os.urandom(NOTE_BYTES // 2).hex().encode()
    return b'{"ts":1700000000000,"n":%d,"sensor":"s1","note":"%b"}' % (number, note)


def _await_all(link: MqttLink, count: int) -> None:
    """A parcel that timed out comes again, so there may be more answers than messages."""
    answers = numbers = 0
    while numbers < count:
        link.await_answers(answers + count - numbers)
        heard = link.answers()
        answers, numbers = len(heard), len({json.loads(each)["n"] for each in heard})
