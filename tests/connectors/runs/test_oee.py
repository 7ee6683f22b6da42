"""The example of machines and shifts, on the simulator and on node-opcua."""

import csv
import shutil
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from math import prod

import pytest

from tests.commands import ROOT
from tests.connectors.runs.plant import Plant

SHIFT = timedelta(seconds=2)


@pytest.fixture
def example(shell):
    shutil.copytree(ROOT / "examples" / "oee", shell.folder, dirs_exist_ok=True)
    return shell.folder


def test_it_passes_its_cases_and_runs_on_the_simulator(shell, example):
    tested = shell("test", ".")
    assert tested.status == 0, tested.out
    assert shell("run", ".", "--profile", "sim").status == 0
    rows = list(csv.DictReader((example / "oee.csv").read_text().splitlines()))
    assert [row["shift"] for row in rows if row["id"] == "press"][:3] == ["early", "late", "night"]
    for row in rows:
        factors = (float(row[name]) for name in ("availability", "performance", "quality"))
        assert 0 < float(row["oee"]) == pytest.approx(prod(factors), abs=0.005)


@pytest.mark.xdist_group("opcua")
def test_every_shift_is_whole_across_a_kill_and_in_history(shell, example, cleanup, opcua):
    now = datetime.now(UTC).replace(microsecond=0)
    starts = (now + n * SHIFT for n in range(200))
    shifts = (f"s,{start:%a},{start:%X},{start + SHIFT:%X}\n" for start in starts)
    (example / "shifts.csv").write_text("name,days,start,end\n" + "".join(shifts))
    settings = (example / "tidegate.toml").read_text().replace("Europe/Berlin", "UTC")
    settings = settings.replace('"opc.tcp://localhost:4840"', f'"{opcua.url}"\ndelay = "1 s"')
    (example / "tidegate.toml").write_text(settings.replace("Plant/", "Shifts/"))

    def report(**values):
        opcua.set({f"Shifts/press/{name}": value for name, value in values.items()})

    def has(condition):
        return lambda: any(map(condition, plant.rows("totals")))

    report(State="RUN", Parts=100, Rejects=0)
    flags = "--output", "totals=totals.jsonl"
    plant = Plant(example, cleanup).start(*flags)
    plant.wait(has(lambda row: row["running"] == SHIFT.seconds))
    report(Parts=110, Rejects=1)
    plant.wait(has(lambda row: row["made"]))
    plant.kill()
    report(State="FAULT", Parts=115)
    plant.start(*flags).wait(has(lambda row: row["running"] == 0))
    plant.stop()

    rows = plant.rows("totals")
    began = [datetime.fromisoformat(row["began"]) for row in rows]
    assert {later - earlier for earlier, later in pairwise(began)} == {SHIFT}
    assert {row["planned"] for row in rows[1:]} == {SHIFT.seconds}
    assert [sum(row[name] or 0 for row in rows) for name in ("made", "good")] == [15, 14]
    past = shell("history", "SELECT * FROM totals", "--state", ".tidegate")
    shared = min(len(rows), len(past.rows))  # History ends with the shift of the last change.
    assert past.rows[:shared] == rows[:shared]
    assert sum(row["made"] or 0 for row in past.rows) == 15
