"""Commands that wait in a lane for each target."""

import json
import sqlite3
from contextlib import closing

import pytest

from tests.dispatch.plant import SECOND, START
from tidegate.diagnostics import RunError
from tidegate.runtime.clock import VirtualClock
from tidegate.storage.controls import Controls, Hold

RETRIED = """
[actions.Light]
rate = "1 per min"
confirm = { when = "state = 'ON'", retries = 1 }
"""


def away():
    raise ConnectionError("no route")


def stored(made, query):
    with closing(sqlite3.connect(made.state / "outbox.sqlite")) as database, database:
        return database.execute(query).fetchall()


def test_targets_that_come_and_go_leave_nothing_behind(plant):
    made, sizes = plant(RETRIED, actions={"Light": lambda: None}), []
    for generation in range(3):
        names = [f"{generation}-{number}" for number in range(5)]
        made.command(*((name, "On") for name in names))
        made.report(*({"id": name, "state": "ON"} for name in names))
        made.wait(400)
        made.record()
        made.dispatch.sync()
        tables = ("lanes", "parcels", "commands", "notes")
        sizes.append([stored(made, f"SELECT count(*) FROM {table}") for table in tables])
    assert made.histories() == ["pending sent confirmed"] * 15
    assert sizes[0] == sizes[2]


def test_a_hold_withdraws_its_own_from_many_lanes_before_any_is_tried_again(plant):
    made = plant(actions={"Light": away})
    made.command(*((f"m{number}", "On") for number in range(40)))
    with closing(Controls(made.state)) as controls:
        controls.hold(Hold("Light/m7", START))
    ended = [(row["target"], row["reason"]) for row in made.record() if row["status"] != "pending"]
    assert ended == [("Light/m7", "Light/m7 is on hold (it was waiting)")]
    assert made.dispatch.health()[0].waiting == 39


def test_the_error_of_many_dead_targets_holds_still(plant):
    made, errors = plant(actions={"Light": away}), set()
    for number in range(15):
        made.command((f"m{number}", "On"))
        made.wait(0.07)
        errors |= {made.dispatch.health()[0].error} if number >= 10 else set()
    assert len(errors) == 1


def test_a_file_beside_a_function_has_each_command_once(plant, tmp_path):
    made = plant(
        '[actions.Light.On]\nurl = "on.jsonl"',
        actions={"Light.Off": lambda: None, "Light.Say": away},
    )
    made.command(("a", "On"), ("b", "On"), ("a", "On"), ("a", "Off"), ("a", "On"))
    made.close()
    (made.state / "outbox.sqlite").unlink()
    made.restart()
    made.command(("a", "On"))
    lines = (tmp_path / "on.jsonl").read_text().splitlines()
    assert len({json.loads(line)["action_id"] for line in lines}) == len(lines) == 5


def test_a_rate_limit_lets_go_when_the_clock_is_put_back(plant):
    made = plant('[actions.Light]\nrate = "1 per min"', actions={"Light": lambda: None})
    made.command(("a", "On"))
    made.clock = VirtualClock(START - 3600 * SECOND)
    made.restart()
    made.command(("a", "On"))
    assert made.histories() == ["pending sent"] * 2


def test_a_damaged_command_is_an_error(plant):
    made = plant(actions={"Light": away})
    made.command(("a", "On"))
    made.close()
    stored(made, "UPDATE commands SET data = CAST(replace(data, 'On', 'No') AS BLOB)")
    with pytest.raises(RunError, match="checksum"):
        made.restart()


def test_a_new_target_does_not_wait_out_a_storm(plant):
    called = []
    made = plant(actions={"Light": lambda id: called.append(id)})
    made.command(*((str(number), "On") for number in range(110)))
    assert called[:4] == ["109", "0", "108", "1"]
    assert len(called) == 110
