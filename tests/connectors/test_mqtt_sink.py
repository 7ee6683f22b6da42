import threading
import time
from contextlib import suppress

import pytest

from tests.connectors.harness import numbered, open_sink, parcel
from tests.servers.process import LOOPBACK, until
from tests.servers.relay import Relay
from tidegate.connectors.live import RefusedError, UnavailableError
from tidegate.connectors.mqtt.dialling import Dialler


def test_a_value_stays_in_its_level_and_a_null_refuses_only_its_row(mosquitto, cleanup):
    listener = mosquitto.client("#")
    sink = open_sink(cleanup, {"url": mosquitto.url("lights/{id}/set")})
    with pytest.raises(RefusedError) as refusal:
        sink.send(parcel(0, 5, id=["a", None, "../b/#", "x" * 70_000, "+\0"]))
    assert sorted(refusal.value.reasons) == [1, 3]
    topics = [message.topic for message in listener.wait_for(3)]
    assert topics == ["lights/a/set", "lights/..%2Fb%2F%23/set", "lights/%2B%00/set"]


def test_a_command_carries_its_expiry_and_is_never_retained(mosquitto, cleanup):
    listener = mosquitto.client("#")
    sink = open_sink(cleanup, {"url": mosquitto.url("{id}"), "retain": True})
    sink.send(parcel(0, 1, id=["command"], expires_in=120))
    sink.send(parcel(1, 2, id=["row"]))
    assert 60 < listener.wait_for(2)[0].properties.MessageExpiryInterval <= 120
    latecomer = mosquitto.client("command", "row")
    assert latecomer.wait_for(1)[0].topic == "row"


@pytest.mark.parametrize(("version", "qos"), [("5", 1), ("5", 0), ("3.1.1", 0)])
def test_a_parcel_with_more_rows_than_there_are_packet_ids(mosquitto, cleanup, version, qos):
    listener, count = mosquitto.client("last"), 70_000 if version == "5" else 5000
    sink = open_sink(cleanup, {"url": mosquitto.url("{id}"), "version": version, "qos": qos})
    sink.send(parcel(0, count, id=["other"] * (count - 1) + ["last"]))
    assert [message.payload for message in listener.wait_for(1)] == numbered(count - 1, count)


@pytest.mark.parametrize("limit", ["max_packet_size 1000", "message_size_limit 1000"])
def test_a_message_that_is_too_large_is_refused_alone(start_mosquitto, cleanup, limit):
    broker = start_mosquitto(limit)
    listener = broker.client("t")
    with pytest.raises(RefusedError) as refusal:
        open_sink(cleanup, {"url": broker.url("t")}).send(
            parcel(0, 3, payloads=[b"a", b"b" * 2000, b"c"])
        )
    assert list(refusal.value.reasons) == [1]
    assert [message.payload for message in listener.wait_for(2)] == [b"a", b"c"]


def test_a_row_that_makes_the_broker_hang_up_is_not_resent_with_its_neighbours(
    start_mosquitto, cleanup
):
    broker = start_mosquitto("max_packet_size 1000")
    listener = broker.client("t")
    sink = open_sink(cleanup, {"url": broker.url("t"), "version": "3.1.1"})
    for _ in range(10):
        with pytest.raises(UnavailableError):
            sink.send(parcel(0, 2, payloads=[b"a", b"b" * 2000]))
    listener.publish("t", [b"end"])
    until(lambda: listener.messages and listener.messages[-1].payload == b"end")
    assert [message.payload for message in listener.messages] == [b"a", b"a", b"end"]


def test_on_311_a_row_at_which_the_broker_always_hangs_up_is_refused(start_mosquitto, cleanup):
    broker = start_mosquitto("max_packet_size 1000")
    listener = broker.client("t")
    sink = open_sink(cleanup, {"url": broker.url("t"), "version": "3.1.1", "timeout": "1 s"})
    with pytest.raises(RefusedError, match="hangs up at this message") as refusal:
        keep_sending(sink, parcel(0, 3, payloads=[b"a", b"b" * 2000, b"c"]), seconds=10)
    assert list(refusal.value.reasons) == [1]
    until(lambda: listener.messages and listener.messages[-1].payload == b"c")


def keep_sending(sink, rows, seconds):
    """Return whether they were taken."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(UnavailableError):
            sink.send(rows)
            return True
        time.sleep(0.02)
    return False


def test_on_311_a_link_that_keeps_breaking_is_no_fault_of_the_row(mosquitto, cleanup, monkeypatch):
    """Each connection is made, carries nothing, and soon breaks."""
    relay, connect = cleanup.enter_context(Relay(mosquitto.port)), Dialler.connect

    def breaking(*arguments):
        relay.loses_client_data = False
        connection = connect(*arguments)
        relay.loses_client_data = True
        threading.Timer(0.1, relay.cut).start()
        return connection

    listener, url = mosquitto.client("t"), f"mqtt://{LOOPBACK}:{relay.port}/t"
    sink = open_sink(cleanup, {"url": url, "version": "3.1.1", "timeout": "1 s"})
    with monkeypatch.context() as patch:
        patch.setattr(Dialler, "connect", breaking)
        assert not keep_sending(sink, parcel(0, 1), seconds=2.5)
    relay.loses_client_data = False
    assert keep_sending(sink, parcel(0, 1), seconds=10)
    assert listener.wait_for(1)[0].payload == numbered(0, 1)[0]


def test_a_topic_that_is_not_allowed_is_refused(start_mosquitto, cleanup, tmp_path):
    (tmp_path / "acl").write_text("topic readwrite open\n")
    broker = start_mosquitto(f"acl_file {tmp_path / 'acl'}")
    with pytest.raises(RefusedError) as refusal:
        open_sink(cleanup, {"url": broker.url("{id}")}).send(parcel(0, 2, id=["open", "shut"]))
    assert refusal.value.reasons == {1: "the broker refused the message: not authorized"}


def test_rows_wait_behind_a_refused_password(start_mosquitto, cleanup):
    broker = start_mosquitto(users={"ann": "right-one"})
    sink = open_sink(cleanup, {"url": broker.url("t"), "username": "ann", "password": "wrong"})
    with pytest.raises(UnavailableError, match="refused the user `ann`"):
        sink.send(parcel(0, 1))


def test_an_idle_output_keeps_its_connection(start_mosquitto, cleanup):
    broker = start_mosquitto("log_type all")
    sink = open_sink(cleanup, {"url": broker.url("t"), "keep_alive": "1 s"})
    sink.send(parcel(0, 1))
    until(lambda: broker.log().count("Received PINGREQ") >= 3)
    sink.send(parcel(1, 2))
    assert broker.log().count("New client connected") == 1
