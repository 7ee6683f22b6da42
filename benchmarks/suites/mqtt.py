"""MQTT 5 in, a rule, and MQTT out, at QoS 1 on Mosquitto, beside Node-RED."""

import json
from pathlib import Path

from benchmarks import tables
from benchmarks.environments import node_red
from benchmarks.mqtt_load import COMMANDS, READINGS, MqttLink, mqtt_link
from benchmarks.process import Command
from benchmarks.programs import TIDEGATE
from benchmarks.runner import Runner
from benchmarks.throughput import LIMIT, SHARES, Load, Race, against, race
from tests.servers.process import LOOPBACK, free_port

MESSAGES = 100_000
TURNS = 2
WINDOWS = (2_000, 10_000)
"""Node-RED slows down behind a long queue, and Tidegate gains by one. Each keeps its best."""
LEAST_TIMES_RATE, LEAST_TIMES_THRIFT = 1.5, 2
LABELS = {"tidegate": "Tidegate, journal on", "node-red": "Node-RED 4.1, no journal"}

DESIGN = f"""
stream Reading {{ ts : Timestamp  n : Integer  sensor : String  value : Float }}
action Report {{ Note(n as Integer, sensor as String, value as Float); }}
device Relay {{ action Report; }}
policy High {{
  from Reading as r when r.value > {LIMIT} execute Relay.Note(r.n, r.sensor, r.value)
}}
"""
SETTINGS = """
[inputs.Reading]
url = "{readings}"

[actions.Relay]
url = "{commands}"
payload = {{ n = "{{n}}", sensor = "{{sensor}}", value = "{{value}}" }}
"""


def run(runner: Runner) -> str:
    count, programs = runner.rows or MESSAGES, {"tidegate": tidegate, "node-red": _node_red}
    rows = []
    for share, every in SHARES.items():
        races: dict[str, Race] = {}
        for ahead in WINDOWS:
            case, load = f"mqtt-1-in-{every}-ahead-{ahead}", Load(count, every, ahead)
            for name, own in race(runner, case, load, mqtt_link, programs, TURNS).items():
                races[name] = own.best_with(races.get(name, own))
        for name, own in races.items():
            verdicts = [""] * 4
            if name == "tidegate" and (peer := races.get("node-red")):
                verdicts = against(own.rate, peer.rate, LEAST_TIMES_RATE)
                verdicts += against(own.for_a_cpu_second, peer.for_a_cpu_second, LEAST_TIMES_THRIFT)
                rate, thrift = own.rate / peer.rate, own.for_a_cpu_second / peer.for_a_cpu_second
                runner.scores.at_least(LEAST_TIMES_RATE, "times Node-RED's rate", rate)
                runner.scores.at_least(
                    LEAST_TIMES_THRIFT, "times its messages for a CPU second", thrift
                )
            rows.append([share, LABELS[name], *own.cells(), *verdicts])
    header = [
        *("case", "program", "messages a second", "for a CPU second", "peak MB"),
        *("times Node-RED's rate", f"at least {LEAST_TIMES_RATE}"),
        *("times its messages for a CPU second", f"at least {LEAST_TIMES_THRIFT}"),
    ]
    return f"{count:,} messages.\n\n{tables.table(header, rows)}"


def tidegate(link: MqttLink, folder: Path) -> Command:
    project, url = folder / "project", link.broker.url
    project.mkdir()
    (project / "rules.tide").write_text(DESIGN)
    settings = SETTINGS.format(readings=url(READINGS), commands=url(COMMANDS))
    (project / "tidegate.toml").write_text(settings)
    return [TIDEGATE, "run", project, "--output", f"alarms={folder / 'alarms.jsonl'}"]


def _node_red(link: MqttLink, folder: Path) -> Command:
    """Its built-in nodes are quicker than a function, which runs in a sandbox."""
    mqtt = {"broker": "broker", "qos": "1"}
    chain = [
        {"type": "mqtt in", "topic": READINGS, "datatype": "json", **mqtt},
        {
            "type": "switch",
            "property": "payload.value",
            "rules": [{"t": "gt", "v": LIMIT, "vt": "num"}],
        },
        {"type": "change", "rules": [{"t": "delete", "p": "payload.ts", "pt": "msg"}]},
        {"type": "mqtt out", "topic": COMMANDS, **mqtt},
    ]
    address = {"broker": LOOPBACK, "port": link.broker.port, "protocolVersion": "5"}
    flows = [
        {"id": "tab", "type": "tab"},
        {"id": "broker", "type": "mqtt-broker", **address},
        *(
            {"id": f"n{at}", "z": "tab", "x": 0, "y": 0, "wires": [[f"n{at + 1}"]], **node}
            for at, node in enumerate(chain)
        ),
    ]
    settings = {
        "uiHost": LOOPBACK,
        "uiPort": free_port(),
        "httpAdminRoot": False,
        "telemetry": {"enabled": False},
        "runtimeSyncDelivery": True,
    }
    (folder / "flows.json").write_text(json.dumps(flows))
    (folder / "settings.js").write_text(f"module.exports = {json.dumps(settings)}")
    return ["node", node_red(), "--userDir", folder, folder / "flows.json"]
