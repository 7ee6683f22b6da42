import json

import tidegate as tg
from tests.commands import at

FANS = """
action Spin { Start(speed as Integer); }
device Fan { source load as Float; action Spin; }
"""
QUERY = """
CREATE STREAM heat (ts TIMESTAMP, celsius DOUBLE);
CREATE TABLE fans (
  id SERVICE, Speed BIGINT VIRTUAL, Load DOUBLE VIRTUAL, Sent BOOLEAN VIRTUAL
) USING BINDING PATTERNS { Fan(id).load() : (Load)  Fan(id).Start(Speed) : (Sent) }
WITH (url = 'fans.csv');
CREATE STREAM cooled AS %s;
"""
IDLEST = """
SELECT best.id, best.Sent STREAMING ON INSERTION FROM heat [now], fans
WHERE celsius > 30 AND Speed = 2 GROUP BY celsius COLLAPSE id, Sent INTO best USING Load
"""
SETTINGS = """
services.Fan.python = "fans:load"
actions.Fan = { url = "sent.jsonl", rate = "1 per hr" }
"""


def plant(shell, query):
    shell.write("p/d.tide", FANS)
    shell.write("p/q.sql", QUERY % query)
    shell.write("p/fans.csv", "id\nnorth\neast\n")
    shell.write("p/fans.py", "def load(service): return len(service)")
    shell.write("p/tidegate.toml", SETTINGS)
    shell.write("heat.jsonl", [{"ts": at(n), "celsius": c} for n, c in enumerate([35, 20, 36])])
    return ["run", "p", "--input", "heat=heat.jsonl", "--output", "actions=-"]


def test_a_query_commands_the_winner_through_the_guards_and_only_records_from_files(shell):
    command = plant(shell, IDLEST)
    rows = shell(*command).rows
    assert [(r["target"], r["args"], r["status"]) for r in rows] == [
        ("Fan/east", {"speed": 2}, "dry-run"),
        ("Fan/east", {"speed": 2}, "suppressed"),
    ]
    assert not (shell.folder / "p/sent.jsonl").exists()
    assert "sent" in shell(*command, "--actuate").column("status")
    assert len(shell.read("p/sent.jsonl").splitlines()) == 1
    assert "Start" in shell("explain", "p").out


def test_an_action_that_is_not_selected_is_not_asked_for(shell):
    assert shell(*plant(shell, "SELECT Load FROM heat, fans WHERE Speed = 1")).rows == []


def test_an_action_has_no_answer_to_test(shell):
    done = shell(*plant(shell, "SELECT id FROM heat, fans WHERE Speed = 1 AND Sent"))
    assert done.status == 2
    assert "`Fan.Start` is an action" in done.err


def test_a_live_query_sends_its_action_once_the_reply_has_come(shell):
    plant(shell, "SELECT id, Sent FROM heat, fans WHERE Speed = 3 AND Load < 1")
    stubs = [{"reply": 5}, {"service": "north", "reply": 0, "after": "1 s"}]
    with tg.Bench(shell.folder / "p", stubs=stubs) as run:
        run.give("heat", {"celsius": 40}).expect("actions").wait("2 s")
        run.expect("actions", {"target": "Fan/north", "args": {"speed": 3}, "status": "sent"})


POLLED = """
device Probe { attribute room as String; source celsius as Float; }
device Door { source open as Boolean; }
"""
PROBES = """
services.Probe.python = "probes:celsius"
devices.Probe.instances = [{ id = "a", room = "hall" }, { id = "bb", room = "attic" }]
"""
CONTEXT = """
from generated import AbstractWarmest
class Warmest(AbstractWarmest):
    def %s
"""


def polled(shell, contract, method):
    shell.write("p/d.tide", POLLED + f"context Warmest as Float {{ {contract} always publish; }}")
    shell.write("p/tidegate.toml", PROBES)
    shell.write("p/probes.py", "def celsius(service): return 10 * len(service)")
    assert shell("generate", "p").status == 0
    shell.write("p/components.py", CONTEXT % method)


def test_when_periodic_polls_each_instance(shell):
    method = "on_periodic_celsius(self, readings): return max(r.value for r in readings)"
    polled(shell, "when periodic celsius from Probe <1 min>", method)
    stubs = [{"service": "Probe", "reply": 20}, {"service": "bb", "reply": 25, "after": "2 s"}]
    with tg.Bench(shell.folder / "p", stubs=stubs) as run:
        run.wait("70 s").expect("Warmest", {"time": "1 min", "value": 25})
        run.expect("Probe", {"room": "hall", "celsius": 20}, {"room": "attic", "celsius": 25})
        run.restart().wait("2 min").expect("Warmest", {"time": "2 min"}, {"time": "3 min"})


def test_a_design_with_only_a_polled_device_runs_on_the_wall_clock(shell):
    method = "on_periodic_celsius(self, readings): return max(r.value for r in readings)"
    polled(shell, "when periodic celsius from Probe <200 ms>", method)
    shell.write("p/q.sql", "SELECT value FROM Warmest LIMIT 2")
    assert shell("run", "p").column("value") == [20, 20]


def test_get_polls_at_each_activation_and_an_input_takes_its_place(shell):
    method = "on_open(self, event, probes): return max(r.value for r in probes)"
    polled(shell, "when provided open from Door get celsius from Probe", method)
    shell.write("doors.jsonl", [{"ts": at(n), "id": "d", "open": True} for n in (5, 9)])
    command = ["run", "p", "--input", "Door=doors.jsonl", "--output", "Warmest=-"]
    assert shell(*command, "--report", "report.json").column("value") == [20, 20]
    assert json.loads(shell.read("report.json"))["calls"]["methods"]["Probe.celsius"]["calls"] == 4
    shell.write("probes.jsonl", [{"ts": at(0), "id": "a", "celsius": 7}])
    assert shell(*command, "--input", "Probe=probes.jsonl").column("value") == [7, 7]
