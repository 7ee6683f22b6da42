"""The whole way, in a process of its own on a real broker."""

import json
import signal
import subprocess

from tests.commands import COMMAND, spawned
from tests.servers.process import until

DESIGN = """
stream Reading { ts : Timestamp  machine : String  value : Float }
action Switch { On(level as Integer); Off(); }
device Light { source state as String; action Switch; }
alarm Hot {
  from Reading as r
  per r.machine
  when r.value > 90
  execute Light[id = r.machine].On(3)
  on clear execute Light[id = r.machine].Off()
}
"""
SETTINGS = """
[inputs.Reading]
url = "BROKER/readings/{machine}"
[inputs.Light]
url = "BROKER/lights/{id}"
[actions.Light]
url = "BROKER/set/{id}"
[actions.Light.On]
payload = { state = "ON", brightness = "{level}" }
confirm = { when = "state = 'ON'", within = "1 min" }
[outputs]
actions.url = "actions.jsonl"
status.url = "status.jsonl"
acknowledgements.url = "acks.jsonl"
"""


def test_a_command_is_sent_confirmed_acknowledged_and_held(tmp_path, mosquitto):
    (tmp_path / "plant.tide").write_text(DESIGN)
    (tmp_path / "tidegate.toml").write_text(SETTINGS.replace("BROKER/", mosquitto.url("")))
    lights = mosquitto.client("set/#")

    def rows(name):
        path = tmp_path / f"{name}.jsonl"
        return list(map(json.loads, path.read_text().split("\n")[:-1])) if path.exists() else []

    with subprocess.Popen([*COMMAND, "run", "."], cwd=tmp_path, stderr=subprocess.PIPE) as run:
        try:
            until(
                lambda: (
                    len(
                        {
                            r["name"]
                            for r in rows("status")
                            if r["connected"] and r["kind"] == "input"
                        }
                    )
                    == 2
                )
            )
            lights.publish("readings/m1", ['{"value": 95}'])
            (command,) = lights.wait_for(1)
            assert (command.topic, command.payload) == ("set/m1", b'{"state":"ON","brightness":3}')
            lights.publish("lights/m1", ['{"state": "ON"}'])
            until(lambda: len(rows("actions")) == 3)
            assert spawned("ack", "Hot", "m1", cwd=tmp_path).status == 0
            assert spawned("hold", "Light/m1", cwd=tmp_path).status == 0
            lights.publish("readings/m1", ['{"value": 5}'])
            until(lambda: len(rows("actions")) == 4 and rows("acks"))
        finally:
            run.send_signal(signal.SIGTERM)
            said = run.communicate(timeout=60)[1].decode()
    assert [row["status"] for row in rows("actions")] == [
        "pending",
        "sent",
        "confirmed",
        "suppressed",
    ]
    assert command.properties.UserProperty == [("id", rows("actions")[0]["id"])]
    assert [(row["alarm"], row["key"]) for row in rows("acks")] == [("Hot", "m1")]
    assert "actions: 1 confirmed, 1 suppressed" in said
