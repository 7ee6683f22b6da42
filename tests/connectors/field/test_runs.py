"""Whole projects on the field protocols. Each peer is stopped and restarted in mid-run."""

import json

import pytest

from tests.connectors.runs.plant import Plant
from tests.servers.modbus import ModbusServer
from tests.servers.process import LOOPBACK
from tests.servers.sparkplug import EdgeNode, metric

DESIGN = """
action Cooling { Start(level as Float); Stop(); }
device Oven { source celsius as Float; action Cooling; }
alarm Hot {
  from Oven as o per o.id when o.celsius > 200
  execute Oven.Start(0.5)
  on clear execute Oven.Stop()
}
"""
OUTPUTS = """
[outputs]
Oven = { url = "ovens.jsonl" }
status = { url = "status.jsonl" }
alarms = { url = "alarms.jsonl" }
"""


def restart(plant, server, name="Oven"):
    def states():
        return [
            (r["connected"], r["error"])
            for r in plant.rows("status")
            if r["name"] == name and r["kind"] == "input"
        ]

    plant.wait(lambda: states() and states()[-1][0])
    server.stop()
    plant.wait(lambda: not states()[-1][0])
    assert states()[-1][1]
    server.start()
    plant.wait(lambda: states()[-1] == (True, None))


def changes(rows):
    return [(row["key"], row["state"]) for row in rows]


def backtested(shell):
    done = shell("backtest", ".", "--output", "alarms=again.jsonl")
    assert done.status == 0, done.err
    return list(map(json.loads, shell.read("again.jsonl").splitlines()))


@pytest.mark.parametrize("line", ["tcp", "serial"])
def test_modbus(shell, cleanup, line):
    server = cleanup.enter_context(ModbusServer(shell.folder, line))
    common = f'url = "{server.url}"\nparity = "none"\nunits = {{ north = 1, south = 2 }}'
    settings = f"""
    [inputs.Oven]
    {common}
    poll = "50 ms"
    registers.celsius = {{ address = 3, table = "input", type = "int16", scale = 0.1 }}
    [actions.Oven]
    {common}
    registers.level = {{ address = 0, scale = 0.01 }}
    [actions.Oven.Stop]
    payload = {{ level = 0 }}
    """
    plant = Plant(shell.folder, cleanup, tide=DESIGN, toml=settings + OUTPUTS).start()
    south = server.unit(2)
    south.input[3] = 2105
    plant.wait(lambda: south.holding[0] == 50)
    restart(plant, server)
    south.input[3] = 1000
    plant.wait(lambda: south.holding[0] == 0)
    assert plant.stop()["Oven"]["rejected"] == 0
    assert {unit for unit, function, *_ in server.requests if function == 6} == {2}
    alarms = [("south", "raised"), ("south", "cleared")]
    assert changes(plant.rows("alarms")) == changes(backtested(shell)) == alarms
    assert shell("history", "SELECT MAX(celsius) AS c FROM Oven").column("c") == [210.5]


def test_opcua(shell, cleanup, opcua):
    opcua.set({"Ovens/north/Temp": 20.0, "Ovens/south/Temp": 250.0}, time=1_000_000)
    opcua.set({"Ovens/north/Fan": 0, "Ovens/south/Fan": 0}, type="Float")
    opcua.method("Ovens/south/Halt")
    common = f'url = "{opcua.url}"\nfingerprint = "{opcua.fingerprint}"'
    settings = f"""
    [inputs.Oven]
    {common}
    nodes.celsius = "Ovens/{{id}}/Temp"
    [actions.Oven]
    {common}
    [actions.Oven.Start]
    nodes.level = "Ovens/{{id}}/Fan"
    [actions.Oven.Stop]
    call = "Ovens/{{id}}/Halt"
    """
    plant = Plant(shell.folder, cleanup, tide=DESIGN, toml=settings + OUTPUTS).start()
    plant.wait(lambda: opcua.written("Ovens"))
    opcua.set({"Ovens/north/Temp": 999.0}, status="BadSensorFailure")
    plant.wait(lambda: any(row["celsius"] is None for row in plant.rows("ovens")))
    restart(plant, opcua)
    opcua.set({"Ovens/south/Temp": 100.0})
    plant.wait(lambda: opcua.calls("Ovens"))
    assert plant.stop()["Oven"]["rejected"] == 0
    assert opcua.written("Ovens") == [("Ovens/south/Fan", 0.5, "Float")]
    assert opcua.calls("Ovens") == [("Ovens/south/Halt",)]
    alarms = [("south", "raised"), ("south", "cleared")]
    assert changes(plant.rows("alarms")) == changes(backtested(shell)) == alarms
    assert "Traceback" not in plant.log()


def test_sparkplug(shell, cleanup, mosquitto, sparkplug_codec):
    design = """
    device Oven { source celsius as Float; source online as Boolean; }
    alarm Gone { from Oven as o per o.id when not o.online }
    """
    url = f"sparkplug://{LOOPBACK}:{mosquitto.port}/Plant"
    sql = f"""
    CREATE DYNAMIC RELATION alive (id STRING, PRIMARY KEY (id))
    WITH (url = '{url}', discover = TRUE, rebirth = FALSE);
    CREATE SINK left_ WITH (url = 'left.jsonl') AS SELECT id STREAMING ON DELETION FROM alive;
    """
    settings = f'[inputs.Oven]\nurl = "{url}"\nmetrics.celsius = "Temp"\n{OUTPUTS}'
    plant = Plant(shell.folder, cleanup, tide=design, sql=sql, toml=settings).start(inputs=2)
    node = EdgeNode(mosquitto, sparkplug_codec)
    node.be_born()
    node.send("DBIRTH", "oven", [metric("Temp", 20, alias=9)])
    plant.wait_for("ovens", 1)
    plant.kill()
    plant.start(inputs=2).wait(lambda: node.commands)
    node.send("DDATA", "oven", [metric(9, 21)])
    plant.wait_for("ovens", 2)
    restart(plant, mosquitto)
    node.connect()
    node.send("DDATA", "oven", [metric(9, 22)])
    node.die()
    plant.wait_for("alarms", 1)
    assert {row["id"] for row in plant.wait_for("left", 2)} == {"Plant/edge", "Plant/edge/oven"}
    assert plant.stop()["Oven"]["rejected"] == 0
    assert [row["celsius"] for row in plant.rows("ovens")] == [20, 21, 22, None]
    alarms = [("Plant/edge/oven", "raised")]
    assert changes(plant.rows("alarms")) == changes(backtested(shell)) == alarms


def test_a_register_map_is_declaration_enough_and_preview_writes_one(shell, modbus):
    modbus.unit(1).holding[4] = 215
    shown = shell(
        "preview", modbus.url, "--with", "registers = { t = { address = 4, scale = 0.1 } }"
    )
    assert "21.5" in shown.out
    declaration = shown.out[shown.out.index("CREATE STREAM") :]
    assert shell("sql", f"{declaration} SELECT t FROM readings LIMIT 1").column("t") == [21.5]
    shell.write(
        "p.sql",
        f"CREATE STREAM m WITH (url = '{modbus.url}', registers = {{ t = 4 }}); SELECT tt FROM m",
    )
    assert "did you mean `t`" in shell("check", ".").err


def test_preview_browses_a_server_and_prints_no_password(shell, opcua):
    opcua.set({"Shown/Mixer/Speed": 7})
    opcua.method("Shown/Mixer/Dose", Grams="Float")
    given = ["browse=Shown", f"fingerprint={opcua.fingerprint}", "username=operator"]
    flags = (f"--with={each}" for each in [*given, "password=open sesame"])
    shown = shell("preview", opcua.url, *flags)
    lines = [line.split() for line in shown.out.splitlines()]
    assert ["Shown/Mixer/Speed", "ns=1;s=Shown/Mixer/Speed", "Int32,", "writable", "7"] in lines
    assert "method(Grams Float)" in shown.out
    assert "password = '${PASSWORD}'" in shown.out
    assert "sesame" not in shown.out + shown.err


def test_check_finds_what_an_action_cannot_write(shell):
    shell.write("a.tide", DESIGN)
    shell.write("tidegate.toml", '[actions.Oven]\nurl = "modbus://plc"\nregisters.levels = 0')
    found = shell("check", ".")
    assert "`registers` has no `level` to write" in found.err
    assert "did you mean `levels`" in found.err
    assert "the payload must name what to write" in found.err
