"""The lines for real sites in a real process, and the two examples that use them, on Mosquitto."""

import json
import shutil
import time
from datetime import UTC, datetime, timedelta

import pytest

from tests.commands import ROOT, spawned
from tests.connectors.runs.plant import Plant
from tests.servers.web import WebServer

DESIGN = """
device Probe { source v as Float; }
action Switch { On(); Off(); Call(); }
device Fan { action Switch; }
alarm Hot {
  from Probe as p per p.id when p.v > 5
  execute Fan[id = p.id].On()
  on clear execute Fan[id = p.id].Off()
  min on 12 s
  after 6 s unacknowledged execute Fan[id = p.id].Call()
}
"""


def test_a_kill_before_an_escalation_and_inside_a_min_on(tmp_path, cleanup, mosquitto):
    settings = f"""
        inputs.Probe = {{ url = "{mosquitto.url("probes/{id}")}", delay = "0 s" }}
        actions.Fan.url = "{mosquitto.url("fans/{id}/{action}")}"
        outputs.actions.url = "actions.jsonl"
    """
    plant = Plant(tmp_path, cleanup, tide=DESIGN, toml=settings).start(inputs=1)
    fans = mosquitto.client("fans/#")

    def has_come(action):
        return any(each.topic.endswith(action) for each in fans.messages)

    mosquitto.publish("probes/a", ['{"v": 9}', '{"v": 1}'])
    plant.wait(lambda: has_come("On"))
    for awaited in ("Call", "Off"):
        plant.kill()
        assert not has_come(awaited)
        plant.start().wait(lambda awaited=awaited: has_come(awaited))
    plant.wait(lambda: sum(row["status"] == "sent" for row in plant.rows("actions")) >= 3)
    plant.stop()

    fired = [row for row in plant.rows("actions") if row["status"] == "pending"]
    raised, *later = (datetime.fromisoformat(row["time"]) for row in fired)
    assert [row["action"] for row in fired] == ["On", "Call", "Off"]
    assert [(each - raised).total_seconds() for each in later] == [6, 12]
    came = {}
    for each in fans.messages:
        came.setdefault((each.topic, dict(each.properties.UserProperty)["id"]), each.timestamp)
    assert list(came) == [(f"fans/a/{row['action']}", row["id"]) for row in fired]
    for arrival, due in zip(list(came.values())[1:], later, strict=True):
        assert arrival - time.monotonic() + time.time() >= due.timestamp()
    assert "escalated for a" in spawned("why", fired[1]["id"], cwd=tmp_path).out


def test_a_project_with_only_a_schedule_runs_live_and_can_be_backtested(tmp_path, cleanup):
    design = 'device Fan { action Off { } } policy Often { at "* * * * * *" execute Fan.Off() }'
    plant = Plant(tmp_path, cleanup, tide=design, toml='actions.Fan.url = "sent.jsonl"').start()
    plant.wait_for("sent", 2)
    plant.stop()
    first, second, *_ = (datetime.fromisoformat(row["time"]) for row in plant.rows("sent"))
    assert (first.microsecond, second - first) == (0, timedelta(seconds=1))
    sent = [row["action_id"] for row in plant.rows("sent")]
    assert spawned("backtest", ".", cwd=tmp_path).column("id")[: len(sent)] == sent


def example(name, folder, cleanup, mosquitto):
    shutil.copytree(ROOT / "examples" / name, folder, dirs_exist_ok=True)
    settings = folder / "tidegate.toml"
    settings.write_text(settings.read_text().replace("mqtt://localhost/", mosquitto.url("")))
    return Plant(folder, cleanup)


def test_lighting_on_zigbee2mqtts_topics(tmp_path, cleanup, mosquitto):
    plant = example("lighting", tmp_path, cleanup, mosquitto)
    lamps = mosquitto.client("zigbee2mqtt/+/lamp/set")
    mosquitto.publish("zigbee2mqtt/hall/daylight", ['{"illuminance":3,"battery":91}'], retain=True)
    flags = [
        "--set",
        "hours=00:00-24:00",
        "--set",
        "linger=1 s",
        "--output",
        "actions=actions.jsonl",
    ]
    plant.start(*flags, inputs=3)
    mosquitto.publish("zigbee2mqtt/hall/motion/availability", ['{"state":"online"}'])
    for count, (occupancy, state) in enumerate([(True, "ON"), (False, "OFF")], start=1):
        mosquitto.publish(
            "zigbee2mqtt/hall/motion", [json.dumps({"occupancy": occupancy, "linkquality": 87})]
        )
        plant.wait(lambda state=state: any(state in str(each.payload) for each in lamps.messages))
        mosquitto.publish(
            "zigbee2mqtt/hall/lamp", [json.dumps({"state": state, "brightness": 200})]
        )
        plant.wait(
            lambda count=count: (
                [r["status"] for r in plant.rows("actions")].count("confirmed") == count
            )
        )
    assert json.loads(lamps.messages[0].payload) == {"state": "ON", "brightness": 200}
    assert not any(counts["rejected"] for counts in plant.stop().values())


def test_cold_chain_on_the_things_networks_uplinks(tmp_path, cleanup, mosquitto, monkeypatch):
    phones = cleanup.enter_context(WebServer())
    for name in ("STAFF", "MANAGER"):
        monkeypatch.setenv(f"{name}_URL", f"json://127.0.0.1:{phones.port}/{name}")
    plant = example("cold-chain", tmp_path, cleanup, mosquitto).start(inputs=2)
    start = datetime(2024, 1, 1, 22, 55, tzinfo=UTC)

    def uplink(device, minute, **decoded):
        message = {
            "end_device_ids": {
                "device_id": device,
                "application_ids": {"application_id": "fridges"},
            },
            "received_at": f"{start + timedelta(minutes=minute):%FT%T}.000000123Z",
            "uplink_message": {"f_port": 2, "decoded_payload": decoded},
        }
        mosquitto.publish(f"v3/fridges@ttn/devices/{device}/up", [json.dumps(message)])

    uplink("door-1", 0, DOOR_OPEN_STATUS=0, BAT_V=3.1)
    for minute, celsius in [(0, 6.5), (20, 327.67), (40, 7.25), (70, 3)]:
        uplink("probe-1", minute, TempC_DS=celsius, TempC_SHT=20.1)
    plant.wait(lambda: len(phones.requests) == 5 and (tmp_path / "reports/2024-01-01.csv").exists())
    told = [(each.path, json.loads(each.body)) for each in phones.requests]
    assert {body["title"] for _, body in told} == {"Fridge dairy"}
    assert [body["message"] for path, body in told if path == "/MANAGER"] == [
        "Nobody has answered, at 7.25 °C."
    ]
    counts = plant.stop()
    assert [(counts[name]["accepted"], counts[name]["filtered"]) for name in ("Probe", "Door")] == [
        (3, 2),
        (1, 4),
    ]
    assert ",dairy,2,6.5," in (tmp_path / "reports/2024-01-01.csv").read_text()


@pytest.mark.parametrize(
    ("name", "happens"),
    [("lighting", ("Off", "clear", "confirmed")), ("cold-chain", ("Send", "escalate", "sent"))],
)
def test_an_example_passes_its_cases_and_runs_on_the_simulator(shell, name, happens):
    shutil.copytree(ROOT / "examples" / name, shell.folder, dirs_exist_ok=True)
    tested = shell("test", ".")
    assert tested.status == 0, tested.out
    rows = shell("run", ".", "--profile", "sim", "--output", "actions=-").rows
    assert happens in {(row["action"], row["kind"], row["status"]) for row in rows}
    assert "failed" not in {row["status"] for row in rows}
