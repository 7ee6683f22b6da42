"""Contexts in whole runs: on files as they come, and live on a virtual clock."""

import random
from collections import Counter

import pytest

from tests.commands import ROOT, at
from tests.framework.projects import LOADS, LOADS_CODE, project
from tidegate.plan.windows import SECOND
from tidegate.project.options import Options
from tidegate.project.project import Project
from tidegate.runtime.live.virtual import VirtualRun

CONTROL = """
action Show { show(watts as Integer); }
device Panel { action Show; }
device Door { source open as Boolean; }
context Last as Integer { when provided watts from Meter get open from Door always publish; }
controller Panels { when provided Last do Show on Panel; }
"""
CONTROL_CODE = """
class Last(AbstractLast):
    def on_watts(self, reading, doors):
        return reading.value + 100 * len(doors)

class Panels(AbstractPanels):
    def on_last(self, last, panels):
        panels.show(last)
"""


@pytest.mark.parametrize("order", ["time", "sensor"])
def test_the_parking_example_equals_a_plain_loop(shell, order):
    draw = random.Random(7)
    times = sorted(draw.sample([*range(3000), *range(6000, 7000)], 300))
    readings = [(time, draw.randrange(40), draw.random() < 0.6) for time in times]
    expected = []
    for end in range(600, 7201, 600):
        held = {sensor: present for time, sensor, present in readings if time < end}
        free = Counter()
        for sensor, present in held.items():
            free[f"lot{sensor % 5}"] += not present
        expected += [
            {"time": at(end), "parkingLot": lot, "count": free[lot]} for lot in sorted(free)
        ]
    if order == "sensor":
        readings.sort(key=lambda reading: reading[1])
    rows = [
        {"ts": at(t), "id": n, "parkingLot": f"lot{n % 5}", "presence": p} for t, n, p in readings
    ]
    shell.write("day.jsonl", rows)
    example = str(ROOT / "examples" / "parking")
    done = shell(
        "run", example, "--input=PresenceSensor=day.jsonl", "--output=ParkingAvailability=-"
    )
    assert done.rows == expected


@pytest.fixture
def live(shell):
    project(shell, LOADS + CONTROL, LOADS_CODE + CONTROL_CODE)
    with VirtualRun(Project.load([shell.folder], Options(virtual=True)).compile()) as run:
        yield run


def reading(name, watts, **more):
    return {"id": name, "room": "hall", "watts": watts, **more}


def test_silence_ends_periods_across_a_restart(live):
    live.send("Meter", reading("m1", 5))
    live.advance(70 * SECOND)
    assert live.take("Loads")["watts"].to_list() == [5]
    live.restart()
    live.send("Meter", reading("m2", 2))
    live.advance(120 * SECOND)
    assert live.take("Loads")["watts"].to_list() == [7, 7]


def test_a_retained_message_sets_a_value_and_commands_nothing(live):
    live.send("Meter", reading("m1", 5, ts="2023-12-01T00:00:00Z"), retained=True)
    live.send("Meter", reading("m2", 2))
    live.advance(70 * SECOND)
    assert live.take("Loads")["watts"].to_list() == [7]
    assert live.take("Last")["value"].to_list() == [5, 2]
    assert set(live.take("actions")["args"]) == {'{"watts":2}'}


def test_a_device_that_has_never_spoken_holds_nothing_back(live):
    live.send("Meter", reading("m1", 1))
    live.advance(10 * SECOND)
    assert live.take("Last")["value"].to_list() == [1]
    live.send("Door", {"id": "d", "open": True})
    live.send("Meter", reading("m1", 2))
    live.advance(10 * SECOND)
    assert live.take("Last")["value"].to_list() == [102]


def test_an_unset_clock_does_not_stop_a_live_run(live):
    live.send("Meter", reading("m1", 5, ts="1999-01-01T00:00:00Z"))
    live.send("Meter", reading("m1", 6))
    live.advance(70 * SECOND)
    assert live.take("Loads")["watts"].to_list() == [5, 5, 6]
    assert "the limit is 250,000, so they were skipped" in live.take("rejected")["reason"].item()


def test_code_does_not_fail_on_a_sample_that_only_an_unsorted_file_gave(shell):
    by_meter = [reading(name, 1, ts=at(time)) for name in ("m1", "m2") for time in (1, 70)]
    project(shell, LOADS, LOADS_CODE.replace("sum(values)", "values[0] + values[1]"), by_meter)
    done = shell("run", ".", "--input=Meter=meters.jsonl", "--output=Loads=-")
    assert done.column("watts") == [2, 2]
