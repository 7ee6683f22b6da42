"""Discovery and the callers in `tidegate run`, and in a query on files."""

import base64
import json

import pytest

from examples.surveillance.upnp_device import UpnpDevice, action
from tests.commands import at
from tests.connectors.runs.plant import Plant
from tests.discovery.calling import PNG
from tests.servers.process import LOOPBACK, free_port
from tests.servers.web import WebServer

INTERFACE = "CREATE SERVICE INTERFACE iCamera { takePhoto(target STRING) : (photo BLOB) };"
COLUMNS = """(cam SERVICE, room STRING, photo BLOB VIRTUAL)
USING BINDING PATTERNS { iCamera(cam).takePhoto(room) : (photo) };"""


def test_one_query_calls_an_endpoint_and_a_program(shell, cleanup):
    server = cleanup.enter_context(WebServer(lambda _: (200, PNG, {"Content-Type": "image/png"})))
    shell.write(
        "q.sql", f"{INTERFACE} CREATE TABLE cameras {COLUMNS} SELECT cam, photo FROM cameras"
    )
    shell.write("cameras.csv", "cam,room\nweb,A\nlocal,B; rm x\n")
    settings = f"""inputs.cameras.url = "cameras.csv"
services.web.url = "http://{LOOPBACK}:{server.port}/{{method}}"
services.local.program = ["printf", "photo of %s", "{{target}}"]"""
    shell.write("tidegate.toml", settings)
    photos = {row["cam"]: base64.b64decode(row["photo"]) for row in shell("run", ".").rows}
    assert photos == {"web": PNG, "local": b"photo of B; rm x"}

    shell.write("tidegate.toml", settings.replace('"printf", "photo of %s"', '"sh", "-c"'))
    assert "would be run as code" in shell("check", ".").err


def test_announced_services_are_called_once_whatever_a_crash_interrupts(
    tmp_path, cleanup, mosquitto
):
    cameras = mosquitto.client("cameras/+/takePhoto")

    def announce(name, payload):
        cameras.publish(f"cameras/{name}/status", [payload], retain=True)

    def answer(number):
        request = cameras.wait_for(number)[number - 1]
        asked = json.loads(request.payload)
        cameras.publish(asked["reply_to"], [f"{request.topic} {asked['target']}"])
        return base64.b64decode(plant.wait_for("photos", number)[-1]["photo"]).decode()

    sql = f"""{INTERFACE} CREATE DYNAMIC RELATION cameras {COLUMNS}
CREATE STREAM photos AS SELECT cam, photo STREAMING ON INSERTION FROM cameras;
CREATE STREAM gone AS SELECT cam, room STREAMING ON DELETION FROM cameras;"""
    toml = f"""inputs.cameras.url = "{mosquitto.url("cameras/{cam}/status")}"
inputs.cameras.discover = true
services.iCamera = {{ url = "{mosquitto.url("cameras/{service}/{method}")}", timeout = "1 min" }}
outputs = {{ photos.url = "photos.jsonl", gone.url = "gone.jsonl" }}"""
    announce("door", '{"room": "A"}')
    plant = Plant(tmp_path, cleanup, sql=sql, toml=toml).start()
    assert answer(1) == "cameras/door/takePhoto A"
    announce("roof", '{"room": "B"}')
    assert answer(2) == "cameras/roof/takePhoto B"
    plant.kill()
    announce("door", "")
    announce("yard", '{"room": "C"}')
    plant.start()
    assert answer(3) == "cameras/yard/takePhoto C"
    assert [(row["cam"], row["room"]) for row in plant.wait_for("gone", 1)] == [("door", "A")]
    plant.stop()
    assert (len(cameras.messages), len(plant.rows("photos"))) == (3, 3)


class Heater(UpnpDevice):
    celsius, level = 21.0, None

    @action(celsius=float)
    def GetTemperature(self):  # noqa: N802
        return [self.celsius]

    @action()
    def SetLevel(self, Level: int):  # noqa: N802, N803
        self.level = Level
        return []


def test_a_design_reads_and_commands_the_devices_that_are_found(tmp_path, cleanup):
    port = free_port()
    warm, cold = (cleanup.enter_context(Heater(name, port)) for name in ("warm", "cold"))
    cold.celsius = 4.0
    url = f"upnp://{LOOPBACK}:{port}/Heater"
    toml = f"""[inputs.Heater]
url = "{url}"
action = "GetTemperature"
poll = "200 ms"
fields = {{ id = "service" }}
[actions.Heater]
url = "{url}"
"""
    design = """device Heater { source celsius as Float; action Heating; }
action Heating { SetLevel(level as Integer); }
policy Frost { from Heater as h when h.celsius < 5 execute Heater[id = h.id].SetLevel(3) }"""
    plant = Plant(tmp_path, cleanup, tide=design, toml=toml)
    plant.start().wait(lambda: cold.level)
    plant.stop()
    assert (cold.level, warm.level) == (3, None)


@pytest.mark.filterwarnings("ignore:'imghdr' is deprecated")
def test_an_action_attaches_its_binary_argument(shell, cleanup):
    server = cleanup.enter_context(WebServer())
    shell.write(
        "a.tide",
        """device Door { source photo as Binary; }
device Messenger { action Sending; }
action Sending { Send(text as String, photo as Binary); }
policy Visitor { from Door as d when TRUE execute Messenger.Send('A visitor', d.photo) }""",
    )
    shell.write("d.jsonl", [{"ts": at(0), "id": "d", "photo": base64.b64encode(PNG).decode()}])
    url = f"notify:json://{LOOPBACK}:{server.port}"
    shell.write("tidegate.toml", f'actions.Messenger = {{ url = "{url}", attach = "{{photo}}" }}')
    done = shell("run", ".", "--input=Door=d.jsonl", "--actuate")
    assert done.status == 0, done.err
    sent = json.loads(server.requests[0].body)
    assert sent["message"] == "A visitor"
    assert base64.b64decode(sent["attachments"][0]["base64"]) == PNG
