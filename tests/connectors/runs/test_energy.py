"""examples/energy."""

import csv
import random
import shutil
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest

from tests.commands import ROOT
from tests.connectors.contract.other_peers import Postgresql
from tests.connectors.runs.plant import Plant

BERLIN = ZoneInfo("Europe/Berlin")


@pytest.fixture
def example(shell):
    shutil.copytree(ROOT / "examples" / "energy", shell.folder, dirs_exist_ok=True)
    return shell.folder


def days_in(example):
    return list(csv.DictReader((example / "daily.csv").read_text().splitlines()))


def test_it_passes_its_cases_and_runs_on_the_simulator(shell, example):
    tested = shell("test", ".")
    assert tested.status == 0, tested.out
    done = shell("run", ".", "--profile", "sim")
    assert "sent" in done.err
    days = days_in(example)
    assert len(days) == 6
    assert all(20 * 23 < float(day["kwh"]) < 24 * float(day["peak_kw"]) < 2500 for day in days)


def test_the_days_add_up_across_resets_and_both_changes_of_the_clocks(shell, example):
    """The meter counts 1 kWh in each quarter of an hour, and up to 0.2 more."""
    chance, start = random.Random(1), datetime(2024, 3, 1, tzinfo=UTC)
    resets = {datetime(2024, 3, 31, 1, tzinfo=UTC), datetime(2024, 7, 1, 22, tzinfo=UTC)}
    readings, used, counter = [], {}, 1_234_500
    for step in range(250 * 96):
        time, more = start + timedelta(minutes=15 * step), chance.randint(100, 120) * bool(step)
        counter = more if time in resets else counter + more
        used.setdefault(str(time.astimezone(BERLIN).date()), []).append(more)
        readings.append({"ts": time.isoformat(), "id": "hall", "kwh": counter / 100, "kw": 4})
    shell.write("year.jsonl", readings)
    done = shell("run", ".", "--input", "Meter=year.jsonl", "--output", "daily=daily.csv")
    assert done.status == 0, done.err
    days = {day["day"][:10]: round(100 * float(day["kwh"])) for day in days_in(example)}
    assert (len(used["2024-03-31"]), len(used["2024-10-27"])) == (23 * 4, 25 * 4)
    assert days == {day: sum(parts) for day, parts in used.items()}
    before_resets = [b["kwh"] for b, a in pairwise(readings) if a["kwh"] < b["kwh"]]
    total = sum(before_resets) + readings[-1]["kwh"] - readings[0]["kwh"]
    assert (len(before_resets), sum(days.values())) == (2, round(100 * total))


@pytest.mark.xdist_group("postgresql")
def test_on_real_servers(request, example, cleanup, modbus, postgresql, influxdb):
    """Its days and minutes are made seconds."""
    database = Postgresql(request.getfixturevalue)
    for name, changes in {
        "daily.sql": {"'1' DAY": "'1' SECOND"},
        "energy.tide": {"for 1 min": "for 1 s", "on 10 min": "on 2 s"},
        "tidegate.toml": {
            "modbus://localhost:502": modbus.url,
            "postgresql://localhost/energy": database.output["url"],
            "influxdb://localhost/energy": influxdb.url("energy"),
            '"10 s"': '"200 ms"\ntimeout = "10 s"',
        },
    }.items():
        text = (example / name).read_text()
        for old, new in changes.items():
            text = text.replace(old, new)
        (example / name).write_text(text)
    hall, relays = modbus.unit(1).holding, modbus.unit(3).coil
    modbus.unit(2)
    hall[1], hall[2] = 50_000, 950
    plant = Plant(example, cleanup).start(inputs=1)
    plant.wait(lambda: relays[0])
    hall[1], hall[2] = 50_250, 300
    plant.wait(lambda: not relays[0])
    hall[1] = 125

    def in_influxdb():
        return influxdb.query("SELECT sum(kwh) FROM daily WHERE meter = 'hall'", "energy")

    plant.wait(lambda: [row["sum"] for row in in_influxdb()] == [3.75])
    total = "SELECT sum(kwh), max(peak_kw) FROM daily WHERE meter = 'hall'"
    plant.wait(lambda: database.connection.execute(total).fetchall() == [(3.75, 95)])
    plant.stop()
    assert not relays[1]
