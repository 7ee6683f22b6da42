"""examples/parking, against a plain loop. test_fitting.py runs mypy on it."""

import random
import shutil
from collections import Counter
from datetime import datetime

import pytest

from tests.commands import ROOT

EXAMPLE = ROOT / "examples" / "parking"
PERIOD = 600_000
LOTS = ["A22", "a22", "Quai d'Orsay", 'the "old" one', "駐車場", "1", "null", "a/b", "full"]


def readings(seed):
    """Sensors that come late, say little, move, and fall silent for whole periods."""
    generator, time, homes = random.Random(seed), 1_700_000_400_000, {}
    for _ in range(400):
        time += generator.choice([0, 1, 20_000, 60_000, -time % PERIOD, *[3 * PERIOD] * (seed % 2)])
        sensor = generator.randrange(40)
        if sensor not in homes or generator.random() < 0.05:
            homes[sensor] = generator.choice(LOTS)
        taken = homes[sensor] == "full" or generator.random() < 0.6
        yield {"ts": time, "id": f"s{sensor}", "parkingLot": homes[sensor], "presence": taken}


def plain_loop(rows):
    rows, latest, results = sorted(rows, key=lambda row: row["ts"]), {}, []
    for period in range(rows[0]["ts"] // PERIOD, rows[-1]["ts"] // PERIOD + 1):
        latest |= {row["id"]: row for row in rows if row["ts"] // PERIOD == period}
        free = Counter()
        for row in latest.values():
            free[row["parkingLot"]] += not row["presence"]
        results += [((period + 1) * PERIOD, *each) for each in sorted(free.items())]
    return results


@pytest.mark.parametrize("seed", range(4))
def test_availability_equals_a_plain_loop(shell, seed):
    rows = list(readings(seed))
    shell.write("in.jsonl", sorted(rows, key=lambda row: row["id"]) if seed > 1 else rows)
    done = shell(
        "run", str(EXAMPLE), "--input=PresenceSensor=in.jsonl", "--output=ParkingAvailability=-"
    )
    found = [
        (datetime.fromisoformat(row["time"]).timestamp() * 1000, row["parkingLot"], row["count"])
        for row in done.rows
    ]
    assert found == plain_loop(rows)
    assert ("full", 0) in {each[1:] for each in found}


def test_the_whole_application_runs_on_a_file(shell):
    shell.write("in.jsonl", list(readings(0))[:150])
    done = shell("run", str(EXAMPLE), "--input=PresenceSensor=in.jsonl", "--output=actions=-")
    devices = {target.partition("/")[0] for target in done.column("target")}
    assert devices == {"ParkingEntrancePanel", "CityEntrancePanel", "Messenger"}


def test_its_generated_module_is_current(shell):
    shutil.copytree(EXAMPLE, shell.folder, dirs_exist_ok=True)
    assert shell("generate", ".").out == "generated.py is up to date\n"
