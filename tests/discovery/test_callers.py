import base64
import json
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from paho.mqtt.client import Client, MQTTv5, MQTTv311
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from tests.discovery.calling import CHECK, PHOTO, PNG, TEXT, caller_for
from tests.servers.process import LOOPBACK, free_port, until
from tests.servers.web import WebServer
from tidegate.connectors.registry import service_kind
from tidegate.connectors.services.calls import MAX_REPLY_BYTES, CallError
from tidegate.diagnostics import ProgramError

AWKWARD = "a b; $(x) '\"/../#?&=+é"


def failure(call, *arguments, **named):
    with pytest.raises(CallError) as error:
        call(*arguments, **named)
    return str(error.value), error.value.retry


def web(cleanup, reply, path="/{service}/{method}", **values):
    server = cleanup.enter_context(WebServer(reply))
    return server, caller_for(cleanup, url=f"http://{LOOPBACK}:{server.port}{path}", **values)


@pytest.mark.parametrize(
    ("body", "outputs", "expected"),
    [
        (b'{"Coverage": true, "duration": 2}', CHECK, {"Coverage": True, "duration": 2}),
        (b"[true, 2]", CHECK, [True, 2]),
        (b"007\n", TEXT, {"text": "007"}),
        (b"1.50", TEXT, {"text": "1.50"}),
        (b'"quoted"', TEXT, {"text": "quoted"}),
        (b"null", TEXT, {"text": None}),
        (PNG + b"\n", PHOTO, {"photo": PNG + b"\n"}),
        (b'{"photo": "AAE="}', PHOTO, {"photo": "AAE="}),
        (b'{"error": "lens cap"}', PHOTO, "it answered with an error: lens cap"),
        (b'{"busy": true}', PHOTO, "the reply has no `photo`"),
        (b"<html>", CHECK, "the reply is not JSON with coverage, duration"),
        (b"[" * 100_000, CHECK, "the reply is not JSON with coverage, duration"),
        (PNG, TEXT, "the reply is not text, and `text` is no BLOB"),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_the_forms_of_a_reply(cleanup, body, outputs, expected):
    _, call = web(cleanup, lambda _: (200, body, {}))
    if isinstance(expected, str):
        assert failure(call, "m", outputs) == (expected, False)
    else:
        assert call("m", outputs) == expected


def test_templates_shape_the_request_and_paths_pick_from_the_reply(cleanup):
    reply = b'{"duration": 3, "data": [{"covered": false}]}'
    shape = {"payload": {"aim": {"at": "{Target}"}, "zoom": "{zoom}", "of": "{service}"}}
    server, call = web(
        cleanup, lambda _: (200, reply, {}), fields={"COVERAGE": "data.0.covered"}, **shape
    )
    assert call("m", CHECK, target=AWKWARD, zoom=2)["coverage"] is False
    assert json.loads(server.requests[0].body) == {"aim": {"at": AWKWARD}, "zoom": 2, "of": "cam1"}
    assert "`{Target}` names no value" in failure(call, "m", CHECK, zoom=2)[0]


def test_a_value_stays_in_its_place_in_a_url(cleanup):
    server, call = web(
        cleanup, lambda _: (200, b"ok", {}), "/{service}/{Area}?key=k", method="get", token="t0k"
    )
    call("m", TEXT, service="a/b", area="x?y", zoom=2.5, near=True, note="&key=z", none=None)
    (request,) = server.requests
    assert request.path == "/a%2Fb/x%3Fy?key=k&zoom=2.5&near=true&note=%26key%3Dz"
    assert (request.body, request.headers["Authorization"]) == (b"", "Bearer t0k")
    assert "somewhere else" in failure(call, "m", TEXT, area="..")[0]
    assert "`Area` is NULL" in failure(call, "m", TEXT, area=None)[0]
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("status", "retry"), [(404, False), (302, False), (429, True), (503, True)]
)
def test_which_http_failures_are_worth_another_try(cleanup, status, retry):
    server, call = web(cleanup, lambda _: (status, b"", {"Location": "/elsewhere"}))
    reason, again = failure(call, "m", TEXT)
    assert (str(status) in reason, again, len(server.requests)) == (True, retry, 1)


def test_an_endpoint_that_is_slow_absent_or_says_too_much(cleanup):
    released = threading.Event()
    cleanup.callback(released.set)
    _, slow = web(cleanup, lambda _: (released.wait(), (200, b"", {}))[1])
    with pytest.raises(TimeoutError):
        slow("m", TEXT, timeout=0.1)
    assert failure(caller_for(cleanup, url=f"http://{LOOPBACK}:{free_port()}/"), "m", TEXT)[1]
    _, huge = web(cleanup, lambda _: (200, bytes(MAX_REPLY_BYTES + 1), {}))
    assert "limit of 16 MiB" in failure(huge, "m", PHOTO)[0]


def test_a_program_gets_values_as_arguments_and_on_its_input(cleanup):
    script = 'printf "%s|%s|%s|" "$1" "$2" "$TIDEGATE_SERVICE"; cat'
    call = caller_for(cleanup, program=["sh", "-c", script, "sh", "{target}", "{method}:{n}"])
    first, second, service, given = call("look", TEXT, target=AWKWARD, n=-1)["text"].split("|")
    assert (first, second, service) == (AWKWARD, "look:-1", "cam1")
    assert json.loads(given) == {"target": AWKWARD, "n": -1}
    assert "taken for an option" in failure(call, "look", TEXT, target="-rf", n=1)[0]


def test_a_program_gives_a_photo(cleanup, tmp_path):
    (tmp_path / "cam1.png").write_bytes(PNG)
    call = caller_for(cleanup, tmp_path, program=["cat", "{service}.png"])
    assert call("takePhoto", PHOTO) == {"photo": PNG}
    reason, retry = failure(call, "takePhoto", PHOTO, service="cam2")
    assert (reason.startswith("cat exited with status 1: cat: cam2.png"), retry) == (True, False)
    assert failure(caller_for(cleanup, program=["sh", "-c", "exit 75"]), "m", TEXT)[1]


def test_a_program_is_ended_when_it_overstays_or_writes_without_end(cleanup, tmp_path):
    slow = caller_for(cleanup, tmp_path, program=["sh", "-c", "sleep 60 & echo $! > child; wait"])
    with pytest.raises(TimeoutError):
        slow("m", TEXT, timeout=1)
    status = Path("/proc", (tmp_path / "child").read_text().strip(), "cmdline")
    until(lambda: not os.access(status, os.R_OK) or not status.read_bytes())
    assert "limit of 16 MiB" in failure(caller_for(cleanup, program=["yes"]), "m", TEXT)[0]


def test_what_cannot_be_a_service():
    with pytest.raises(ProgramError, match="cannot be called at `kafka://`"):
        service_kind({"url": "kafka://broker/topic"})
    with pytest.raises(ValueError, match="no shell reads it"):
        service_kind({"program": "a b"}).settings(program="a b")


def serve(cleanup, broker, protocol, answer):
    """A device of its own protocol version. `answer` gives a reply's bytes, or None for silence."""
    ready, client = threading.Event(), Client(CallbackAPIVersion.VERSION2, protocol=protocol)

    def on_message(_client, _data, message):
        arguments = json.loads(message.payload)
        if (reply := answer(message.topic, arguments)) is None:
            return
        if protocol == MQTTv311:
            client.publish(arguments["reply_to"], reply)
        else:
            echo = Properties(PacketTypes.PUBLISH)
            echo.CorrelationData = message.properties.CorrelationData
            client.publish(message.properties.ResponseTopic, reply, 1, properties=echo)

    client.on_message, client.on_subscribe = on_message, lambda *_: ready.set()
    client.connect(LOOPBACK, broker.port)
    client.subscribe("cameras/+/+", 1)
    client.loop_start()
    cleanup.callback(client.loop_stop)
    cleanup.callback(client.disconnect)
    assert ready.wait(30)


@pytest.mark.parametrize(
    ("ours", "theirs"), [("5", MQTTv5), ("5", MQTTv311), ("3.1.1", MQTTv311)], ids=str
)
def test_each_mqtt_call_gets_its_own_reply(cleanup, start_mosquitto, ours, theirs):
    broker = start_mosquitto()
    serve(
        cleanup, broker, theirs, lambda topic, given: PNG[:999] + f"{topic} {given['n']}".encode()
    )
    call = caller_for(cleanup, url=broker.url("cameras/{service}/{method}"), version=ours)
    with ThreadPoolExecutor(60) as threads:
        replies = threads.map(lambda n: call("take", PHOTO, service=f"c/{n}#", n=n), range(60))
        endings = [reply["photo"].removeprefix(PNG[:999]) for reply in replies]
    assert endings == [f"cameras/c%2F{n}%23/take {n}".encode() for n in range(60)]


def test_mqtt_calls_fail_plainly_and_go_on_after_an_outage(cleanup, mosquitto):
    call = caller_for(cleanup, url=mosquitto.url("cameras/{service}/{method}"))
    assert failure(call, "take", PHOTO) == ("nothing listens on `cameras/cam1/take`", True)
    mosquitto.stop()
    assert failure(call, "take", PHOTO)[1]
    mosquitto.start()
    photo = json.dumps({"photo": base64.b64encode(PNG).decode()})
    serve(cleanup, mosquitto, MQTTv5, lambda topic, _: photo if "cam1" in topic else None)
    assert call("take", PHOTO) == json.loads(photo)
    with pytest.raises(TimeoutError):
        call("take", PHOTO, service="mute", timeout=0.2)


def test_a_refused_mqtt_password_is_not_tried_again(cleanup, start_mosquitto):
    url = start_mosquitto(users={"gate": "right"}).url("cameras/{service}")
    reason, retry = failure(
        caller_for(cleanup, url=url, username="gate", password="wr0ng"), "m", TEXT
    )
    assert ("refused the user `gate`" in reason, "wr0ng" in reason, retry) == (True, False, False)
