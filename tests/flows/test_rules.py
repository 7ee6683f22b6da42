"""Alarms and policies, which act from the flow alone."""

import json

import pytest

from tests.commands import at
from tests.connectors.runs.plant import Plant
from tests.flows.drawing import READINGS, draw, file_in, formulas, live_in, node, out
from tests.servers.web import WebServer

FAN = "action Cooling { Start(speed as Integer); Stop(); } device Fan { action Cooling; }"


def hot(inputs="r", **settings):
    return node("alarm", inputs, per=["sensor"], **({"when": "value > 90"} | settings))


def changes(rows):
    return [(row["time"], row["key"], row["state"]) for row in rows]


@pytest.fixture(autouse=True)
def _readings(shell):
    shell.write("readings.jsonl", READINGS)


@pytest.mark.parametrize(
    ("settings", "lines"),
    [
        ({}, "when value > 90"),
        (
            {"for": "30 s", "until": "value < 3", "until_for": "1 s", "cooldown": "1 min"},
            "when value > 90 for 30 s until value < 3 for 1 s cooldown 1 min",
        ),
        ({"when": None, "silent": "2 min"}, "when silent 2 min"),
        (
            {"during": "00:00-00:02", "min_on": "1 min", "min_off": "5 s"},
            "when value > 90 during 00:00-00:02 min on 1 min min off 5 s",
        ),
    ],
)
def test_an_alarm_is_the_alarm_of_a_design(shell, settings, lines):
    draw(shell, "inputs", r=file_in())
    draw(shell, source=node("stream", name="r"), hot=hot("source", **settings))
    shell.write("plant.tide", f"alarm hot {{ from r per sensor {lines} }}")
    drawn, typed = (
        shell("run", "inputs.flow.json", file, "--output", "alarms=-").rows
        for file in ("plant.flow.json", "plant.tide")
    )
    assert drawn
    assert drawn == typed


def test_output_takes_every_kind_of_node(shell):
    shell.write("fan.tide", FAN)
    start = node(
        "action",
        "hot",
        device="Fan",
        method="Start",
        instances=formulas(id="sensor"),
        arguments=formulas(speed="2"),
    )
    draw(
        shell,
        r=file_in(),
        hot=hot(),
        cold=node("alarm", "r", when="value < 0"),
        each=node("policy", "r", when="value > 96"),
        start=start,
        stop=node("action", "hot.cleared", device="fan", method="stop"),
        tell=out("each", "told.jsonl"),
    )

    def rows(name):
        return shell("run", ".", "--output", f"{name}=-").rows

    assert changes(rows("hot")) == [
        (at(20), "b", "raised"),
        (at(40), "a", "raised"),
        (at(65), "b", "cleared"),
        (at(200), "a", "cleared"),
    ]
    assert rows("cold") == []
    assert [(x["target"], x["args"]) for x in rows("start")] == [
        ("Fan/b", {"speed": 2}),
        ("Fan/a", {"speed": 2}),
    ]
    assert {x["action"] for x in rows("stop")} == {"Stop"}
    assert [(x["args"], x["status"]) for x in rows("tell")] == [(READINGS[4], "dry-run")]
    assert rows("each") == rows("tell")
    assert not (shell.folder / "told.jsonl").exists()


def test_rules_with_different_columns_share_an_output(shell):
    payload = "{alarm} {alarm_state}: {device} at {id}"
    draw(
        shell,
        r=file_in(),
        named=node("compute", "r", columns=formulas(device="'kiln ' || sensor", id="value")),
        slim=node("select", "named", columns=["ts", "device", "id"]),
        hot=hot("named", when="value > 96"),
        low=node("alarm", "slim", when="id = 3"),
        tell=out(["hot", "hot.cleared", "low"], "told.jsonl", payload=payload),
    )
    assert shell("run", ".", "--actuate").status == 0
    assert sorted(shell.read("told.jsonl").splitlines()) == [
        "hot cleared: kiln a at 3.0",
        "hot raised: kiln a at 97.0",
        "low raised: kiln a at 3.0",
    ]


def test_an_alarms_changes_are_rows(shell):
    count = node("aggregate", "hot.changes", by=["state"], results=formulas(n="COUNT(*)"))
    draw(shell, r=file_in(), hot=hot(), all=hot(when="TRUE"), count=count, out=out("count"))
    assert {x["state"]: x["n"] for x in shell("run", ".").rows} == {"raised": 2, "cleared": 2}


def test_latest_values_acknowledgements_and_escalation(shell):
    shell.write("doors.jsonl", [{"ts": at(0), "sensor": x, "open": False} for x in "ab"])
    shell.write("acks.jsonl", [{"ts": at(25), "sensor": "b"}])
    ports = {"in": "r", "latest": "door", "acks": "acks"}
    draw(
        shell,
        r=file_in(),
        door=node("file_in", url="doors.jsonl"),
        acks=node("file_in", url="acks.jsonl"),
        hot=hot(
            ports,
            when="value > 90 AND NOT door.open",
            max_age="1 hr",
            escalate_after="30 s",
            repeat="100 s",
        ),
        staff=out("hot", "staff.jsonl"),
        boss=out("hot.escalated", "boss.jsonl", payload="{sensor} {open}"),
    )
    done = shell("run", ".", "--actuate", "--output", "actions=-")
    sent = [(x["target"], x["key"], x["kind"]) for x in done.rows if x["status"] == "sent"]
    assert sorted(sent) == [
        ("boss", "a", "escalate"),
        ("staff", "a", "raise"),
        ("staff", "a", "repeat"),
        ("staff", "b", "raise"),
    ]
    assert shell.read("boss.jsonl") == "a false\n"


def test_a_flow_is_tested_and_backtested_like_any_program(shell):
    publish = node("mqtt_out", ["hot", "nightly"], url="mqtt://localhost/alerts")
    nightly = node("schedule", at="5 0 * * *")
    draw(shell, r=live_in(), hot=hot(**{"for": "20 s"}), nightly=nightly, publish=publish)
    shell.write(
        "plant.test.toml",
        """[[case]]
        name = "hot"
        [[case.step]]
        given.r = [{ sensor = "a", value = 95 }]
        wait = "6 min"
        expect.hot = [{ key = "a", state = "raised" }]
        expect.actions = [{ rule = "hot", target = "publish" }, { rule = "nightly" }]""",
    )
    done = shell("test", ".")
    assert (done.status, "1 passed" in done.out + done.err) == (0, True), done
    done = shell("backtest", ".", "--input", "r=readings.jsonl")
    assert (done.status, "hot" in done.out) == (0, True), done
    assert "1 policy, 1 alarm, 1 output" in shell("check", ".").out
    assert shell("explain", ".").status == 0


def test_from_a_topic_to_an_alarm_that_acts(shell, mosquitto, cleanup, monkeypatch):
    monkeypatch.setenv("HOOK", "not-for-logs")
    server, alerts = cleanup.enter_context(WebServer()), mosquitto.client("alerts/#")
    cleanup.callback(alerts.close)
    here = f"127.0.0.1:{server.port}"
    nodes = {
        "r": live_in(mosquitto.url("plant/{sensor}"), "sensor STRING, value DOUBLE"),
        "f": node("compute", "r", columns=formulas(f="value * 1.8 + 32")),
        "too hot": hot("f"),
        "publish": node(
            "mqtt_out", ["too hot", "too hot.cleared"], url=mosquitto.url("alerts/{sensor}")
        ),
        "hook": node("http_out", "too hot", url=f"http://{here}/${{HOOK}}", payload={"f": "{f}"}),
        "tell": node("notify_out", "too hot", url=f"notify:json://{here}/n", body="{value:.1f}"),
    }
    draw(shell, **nodes)
    plant = Plant(shell.folder, cleanup).start(inputs=1)
    mosquitto.publish("plant/kiln", ["20", "100"])
    (raised,) = alerts.wait_for(1)
    plant.wait(lambda: len(server.requests) == 2)
    bodies = {each.path: json.loads(each.body) for each in server.requests}
    assert bodies["/not-for-logs"] == {"f": 212}
    assert (bodies["/n"]["title"], bodies["/n"]["message"]) == ("too hot", "100.0")
    assert raised.topic == "alerts/kiln"
    assert json.loads(raised.payload).items() >= {"alarm_state": "raised", "value": 100}.items()
    plant.stop()

    # An edit keeps the alarm's status, so the next cool reading clears it and raises nothing.
    draw(shell, **nodes | {"too hot": hot("f", when="value > 80")})
    plant.start(inputs=1)
    mosquitto.publish("plant/kiln", ["20"])
    assert json.loads(alerts.wait_for(2)[1].payload)["alarm_state"] == "cleared"
    plant.stop()
    assert plant.leaks("not-for-logs") == []
    assert shell("history", "SELECT MAX(f) AS f FROM f", "--state", ".tidegate").column("f") == [
        212
    ]
    first, *_ = shell("history", "SELECT id FROM actions", "--state", ".tidegate").column("id")
    why = shell("why", first).out
    assert "value > 90" in why
    assert "plant.flow.json:" in why


def test_removing_a_raised_alarm_sends_its_clearing(shell, mosquitto, cleanup):
    alerts = mosquitto.client("alerts/#")
    cleanup.callback(alerts.close)
    source = live_in(mosquitto.url("plant/{sensor}"), "sensor STRING, value DOUBLE")
    kept = {"r": source, "cold": node("alarm", "r", when="value < 0")}

    def publish(*wires):
        return node("mqtt_out", list(wires), url=mosquitto.url("alerts/{sensor}"))

    draw(shell, **kept, hot=hot(), publish=publish("hot", "hot.cleared", "cold"))
    plant = Plant(shell.folder, cleanup).start(inputs=1)
    mosquitto.publish("plant/kiln", ["100"])
    alerts.wait_for(1)
    plant.stop()

    draw(shell, **kept)
    done = shell("check", ".")
    assert (done.status, "wire from `hot.cleared`" in done.err) == (2, True), done

    draw(shell, **kept, publish=publish("cold"))
    plant.start(inputs=1)
    last = alerts.wait_for(2)[1]
    assert (last.topic, json.loads(last.payload)["alarm_state"]) == ("alerts/kiln", "cleared")
    plant.stop()
