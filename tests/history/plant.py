"""A small project, and live runs of it that leave a state folder behind."""

import random
from functools import partial

from tests.live.fake import Running
from tidegate.runtime.live import state
from tidegate.storage.folder import StateFolder
from tidegate.storage.history.layout import Extent
from tidegate.storage.journal import Journal

START = 1_704_067_200
RULES = """
param limit = 90
stream Temperature { ts : Timestamp  machine : String  value : Float }
device Fan { action Blow; }
action Blow { Start(speed as Integer); Stop(); }

alarm Overheat {
  from Temperature as t
  per t.machine
  when t.value > limit for 2 min
  until t.value < 85
  execute Fan[id = t.machine].Start(2)
  on clear execute Fan[id = t.machine].Stop()
}
"""
SETTINGS = """
[inputs.Temperature]
url = "fake://t"
delay = "10 s"
[outputs.alarms]
url = "fake://alarms"
[actions.Fan]
url = "fake://fan"
"""


def reading(minute, value, machine="m1"):
    return {"ts": START + 60 * minute, "machine": machine, "value": value}


def wandering(seed, minutes, machines=("m1", "m2")):
    pick, levels, rows = random.Random(seed), dict.fromkeys(machines, 88.0), []
    for minute in range(minutes):
        for machine in machines:
            levels[machine] += pick.uniform(-4, 4) + (88 - levels[machine]) / 6
            rows.append(reading(minute, round(levels[machine], 1), machine))
    return rows


def with_small_segments(monkeypatch, size=4_000):
    monkeypatch.setattr(state, "Journal", partial(Journal, segment_bytes=size))


def publish(running, topic, rows, at_once=7):
    for start in range(0, len(rows), at_once):
        topic.publish(*rows[start : start + at_once])
        running.until(lambda: topic.acknowledged == len(topic.payloads))


def until_archived(running, folder):
    visited = StateFolder.visit(folder)
    running.until(lambda: Extent.of(visited).sealed >= int(max(visited.journal.glob("*.log")).stem))


def run_live(folder, topic, rows, **options):
    with Running(folder, **options).until_listening() as running:
        publish(running, topic, rows)
        return running.stop()


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def past_of_a_plant(shell, topics, monkeypatch):
    """Leave a project whose history is in several files and a tail, and ends with all well."""
    with_small_segments(monkeypatch, 2_000)
    shell.write("a.tide", RULES)
    shell.write("tidegate.toml", SETTINGS)
    with Running(shell.folder).until_listening() as running:
        publish(running, topics["t"], [*wandering(2, 89), b"{"])
        until_archived(running, shell.folder)
        publish(running, topics["t"], [reading(89, 50), reading(89, 50, "m2")])
        running.stop()
