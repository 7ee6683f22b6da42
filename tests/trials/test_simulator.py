"""`sim://` and `tidegate simulate`."""

import time
from collections import defaultdict
from statistics import mean

import numpy as np
import pytest

from tests.commands import ROOT
from tidegate.connectors.sim import fleet
from tidegate.connectors.sim.chance import Chance
from tidegate.connectors.sim.signals import Reports, Signals
from tidegate.plan.types import DOUBLE

DESIGN = """
enumeration Wing { East, West }
enumeration Mode { On, Off }
structure Visit { badge as String; weights as Float[]; }
action Switching { On(); Off(); Dim(level as Integer); }
device Room {
  attribute wing as Wing;
  source temperature as Float;
  source occupied as Boolean;
  source kwh as Float;
  source visit as Visit;
}
device Lamp { source state as Mode; source level as Integer; action Switching; }
"""


@pytest.fixture
def simulate(shell):
    shell.write("rooms.tide", DESIGN)
    shell.write("tidegate.toml", '[inputs.Room]\nurl = "sim://?every=10min"')
    shell.write(
        "tidegate.toml", shell.read("tidegate.toml") + '\n[inputs.Lamp]\nurl = "sim://?every=1hr"'
    )
    return lambda *arguments: shell("simulate", ".", "--report", "report.json", *arguments)


def test_a_day_is_plausible(shell, simulate):
    rows = simulate("--output", "Room=-", "--instances", "20").rows
    assert shell.counts("Room") == {"read": 20 * 144, "accepted": 20 * 144}
    assert {row["wing"] for row in rows} == {"East", "West"}
    assert len({(row["id"], row["wing"]) for row in rows}) == 20
    assert all(15 < row["temperature"] < 27 and row["visit"]["weights"] for row in rows)
    by_hour, meters = defaultdict(list), defaultdict(list)
    for row in rows:
        by_hour[row["ts"][11:13]].append(row["occupied"])
        meters[row["id"]].append(row["kwh"])
    assert mean(by_hour["13"]) > 0.5 > mean(by_hour["02"])
    assert all(readings == sorted(readings) for readings in meters.values())


def test_readings_depend_on_the_seed_and_not_on_the_speed(simulate):
    def rows(*options):
        return simulate("--output", "Room=-", "--for", "2 hr", *options).rows

    assert rows() == rows("--speed", "20000") != rows("--seed", "1")


def test_real_time_takes_its_time_and_starts_now(shell):
    shell.write(
        "a.sql", "CREATE STREAM r (ts TIMESTAMP, sensor STRING, value DOUBLE); SELECT * FROM r"
    )
    began = time.time()
    rows = shell("run", ".", "--input", "r=sim://?every=200ms&instances=2&duration=1s").rows
    assert time.time() - began >= 1
    assert {row["sensor"] for row in rows} == {"sensor-1", "sensor-2"}
    assert rows[0]["ts"] >= time.strftime("%Y-%m-%dT%H:%M", time.gmtime(began))
    assert not (shell.folder / ".tidegate").exists()


def test_each_fault_shows(shell, simulate):
    shell.write("q.tide", "alarm Dead { from Room as r per r.id when silent 3 hr }")
    shell.write(
        "q.sql",
        "CREATE STREAM n AS SELECT window_start, COUNT(*) AS n "
        "FROM TUMBLE(Room, ts, INTERVAL '10' MINUTE) GROUP BY window_start, window_end",
    )

    def run(*faults):
        options = ["--output", "alarms=-", "--output", "n=n.csv", "--for", "12 hr"]
        return simulate(*options, *faults).column("state"), shell.counts("Room")

    assert run() == ([], {"read": 720, "accepted": 720})
    assert run("--fault", "silence")[0][0] == "raised"
    assert 10 < run("--fault", "garbage")[1]["rejected"] < 70
    assert run("--fault", "late=0.2")[1]["late"] > 50
    assert run("--fault", "clock=0.3")[1]["rejected"] == 72


def test_a_device_reports_what_it_was_told(shell, simulate):
    shell.write(
        "rules.tide",
        """policy Dimming { from Room as r when r.id = 'room-1' cooldown 1 day
             execute Lamp[id = 'lamp-2'].Dim(777) execute Lamp[id = 'lamp-2'].Off() }""",
    )
    rows = simulate("--output", "Lamp=-", "--for", "6 hr").rows
    told = [(row["id"], row["state"]) for row in rows if row["level"] == 777]
    assert set(told) == {("lamp-2", "Off")}
    assert len(told) >= 6


def test_messages_made_ahead_are_those_made_round_by_round(shell, simulate, monkeypatch):
    shell.write(
        "rules.tide",
        """policy Dimming { from Room as r when r.id = 'room-1' cooldown 4 hr
             execute Lamp.Dim(hour(r.ts)) }""",
    )
    effects = '\n[actions.Lamp]\nurl = "sim://"\neffects.Dim = { "Room.temperature" = "+{level}" }'
    shell.write("tidegate.toml", shell.read("tidegate.toml") + effects)

    def run():
        options = "--output=Room=-", "--output=Lamp=l.csv", "--for=10 hr", "--fault=late,garbage"
        rows, lamps = simulate(*options).rows, shell.read("l.csv")
        (shell.folder / "l.csv").unlink()
        return rows, lamps

    ahead = run()
    monkeypatch.setattr(fleet, "_MOST_REPORTS_AHEAD", 0)
    assert run() == ahead


def test_effects_close_the_loop(shell):
    shell("init")
    settings = """[inputs.Thermometer]
url = "sim://"
instances = 3
every = "1 min"
signals = { celsius = { low = 65, high = 98, peak = "15:00" } }
[actions.Fan]
url = "sim://"
effects.Start = { "Thermometer.celsius" = "-6 * {speed}" }
effects.Stop = { "Thermometer.celsius" = "+0" }
"""

    def raises(text):
        shell.write("tidegate.toml", text)
        options = ["--start", "2024-01-01 12:00", "--for", "4 hr", "--output", "alarms=-"]
        return shell("simulate", ".", *options).column("state").count("raised")

    assert raises(settings) > 3 * raises(settings.partition("effects")[0]) > 0


def test_it_touches_nothing_real(shell):
    shell("init")
    bound = '[actions.Fan]\nurl = "fan.jsonl"\n[outputs.hourly]\nurl = "hourly.csv"\n'
    shell.write("tidegate.toml", bound)
    options = ["--for", "10 min", "--set", "limit=0", "--output", "actions=-"]
    assert "sent" in shell("simulate", ".", *options).column("status")
    assert not {"fan.jsonl", "hourly.csv", ".tidegate"} & {p.name for p in shell.folder.iterdir()}


def test_the_view_of_the_city(shell):
    options = ["--profile", "city", "--for", "2 hr", "--speed", "max", "--view"]
    shown = shell("simulate", str(ROOT / "examples" / "parking"), *options).out
    assert all(text in shown for text in ("ParkingAvailability", "Harbour", "▇", "update("))


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--fault", "garbge"], "`garbage`?"),
        (["--fault", "late=2"], "faults.late"),
        (["--speed", "fast"], "speed"),
        (["--for", "soon"], "not a length of time"),
    ],
)
def test_a_wrong_flag(simulate, arguments, said):
    wrong = simulate("--output", "Room=-", *arguments)
    assert wrong.status == 2
    assert said in wrong.err


def test_a_misspelt_signal(shell, simulate):
    shell.write("tidegate.toml", '[inputs.Room]\nurl = "sim://"\nsignals.temprature.low = 1')
    assert "`temperature`?" in simulate("--output", "Room=-").err


def test_a_counter_rises_by_between_low_and_high_an_hour(shell):
    shell.write("a.tide", "device Meter { source kwh as Float; }")
    signals = "signals.kwh = { counter = true, low = 10, high = 30 }"
    shell.write("tidegate.toml", f'[inputs.Meter]\nurl = "sim://?every=1 hr"\n{signals}')
    shell.write("a.sql", "SELECT kwh - LAG(kwh) OVER (PARTITION BY id ORDER BY ts) AS n FROM Meter")
    rises = list(filter(None, shell("simulate", ".").column("n")))
    assert 9.9 < min(rises) < 11
    assert 25 < max(rises) < 30.1


def test_a_reading_does_not_depend_on_its_round_when_the_clocks_change():
    signals = Signals("Room", {}, "Europe/Berlin", Chance(0))
    times = (1_711_843_200 + 3600 * np.arange(6)) * 10**6

    def temperatures(times):
        who = np.zeros_like(times)
        return signals.column("temperature", DOUBLE, Reports(who, who, times)).to_list()

    assert temperatures(times)[3:] == temperatures(times[3:])


@pytest.mark.parametrize(
    ("setting", "problem"),
    [
        ('attributes.id = ["a", "b"]', "`id` do not fit its type, BIGINT"),
        ("signals.value.values = [1, [2], { a = 1 }]", "all lists or all tables"),
    ],
)
def test_values_that_cannot_be_simulated_are_a_mistake(shell, setting, problem):
    shell.write("a.sql", "CREATE STREAM r (ts TIMESTAMP, id BIGINT, value DOUBLE); SELECT * FROM r")
    shell.write("tidegate.toml", f'[inputs.r]\nurl = "sim://?speed=max&duration=10s"\n{setting}')
    assert problem in shell("run", ".").err
