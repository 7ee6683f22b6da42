"""examples/building, where a design, SQL, a flow, a model and a service meet."""

import json
import shutil
import signal

from tests.commands import ROOT
from tests.connectors.runs.plant import Plant

EXAMPLE = ROOT / "examples" / "building"


def monday(minutes, **values):
    return json.dumps({"ts": f"2024-01-08T{9 + minutes // 60:02}:{minutes % 60:02}:00Z", **values})


def test_a_case_that_fails_for_want_of_the_model_says_so(shell):
    shutil.copytree(
        EXAMPLE, shell.folder / "b", ignore=shutil.ignore_patterns("*.model.json", ".*")
    )
    assert "heat.model.json is not trained" in shell("test", "b", "-k", "mild day").out


def test_a_morning_on_mosquitto_and_what_is_known_of_it_afterwards(shell, cleanup, mosquitto):
    shutil.copytree(EXAMPLE, shell.folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".*"))
    for name in ("tidegate.toml", "heat.flow.json"):
        shell.write(name, shell.read(name).replace("mqtt://localhost/", mosquitto.url("")))
    devices = mosquitto.client("office/vents/#", "office/radiators/#", "office/caretaker")
    station = mosquitto.client("office/weather/read")
    plant = Plant(shell.folder, cleanup).start("--output", "alarms=alarms.jsonl")
    plant.wait(lambda: all(f"{name}: connected" in plant.log() for name in ("Room", "HeatMeter")))

    falling = enumerate([21, 20, 19, 18.5, 18.5, 18.5, 18.5])
    devices.publish("office/rooms/studio", [monday(n, celsius=x, co2=1400) for n, x in falling])
    meter = [monday(at, kwh=kwh) for at, kwh in [(0, 100), (59, 125), (119, 150), (121, 151)]]
    devices.publish("office/meters/boiler", meter[:3])
    for asked, temperature in enumerate([-2, 9]):
        request = json.loads(station.wait_for(asked + 1)[asked].payload)
        station.publish(request["reply_to"], [json.dumps({"temperature": temperature})])
        devices.publish("office/meters/boiler", meter[3:] if asked == 0 else [])
    sent = {each.topic: each.payload.decode() for each in devices.wait_for(3)}
    assert sent.pop("office/caretaker").startswith("The heating took 16.")
    assert sent == {"office/radiators/studio/pause": "30", "office/vents/first/set": "Boost"}
    ids = {dict(each.properties.UserProperty)["id"] for each in devices.messages}
    assert set(shell("backtest", ".", "--output", "actions=-").column("id")) == ids
    assert "prediction" in shell("why", "Wasteful/boiler").out

    # On these two hours the weather explains everything, so the new model clears the alarm.
    assert "a model of 2 rows" in shell("train", ".").err
    preview = shell("check", ".").out
    assert "rebuilt from history: Wasteful\n" in preview
    assert "clear Wasteful boiler" in preview
    plant.process.send_signal(signal.SIGHUP)
    plant.wait(lambda: any(row["state"] == "cleared" for row in plant.rows("alarms")))
    plant.stop()

    assert [(row["alarm"], row["state"]) for row in plant.rows("alarms")][-1] == (
        "Wasteful",
        "cleared",
    )
    assert (len(station.messages), len(devices.messages)) == (2, 3)
    assert shell("history", "SELECT temperature FROM weather").column("temperature") == [-2, 9]
    assert shell("history", "SELECT * FROM FloorAir LIMIT 1").rows == [
        {"time": "2024-01-08T09:05:00+00:00", "floor": "first", "co2": 1400}
    ]
    assert shell("history", "SELECT DISTINCT floor FROM Room").column("floor") == ["first"]
    assert ".asked" not in shell("history", "SELECT * FROM z").err + shell("explain", ".").out
