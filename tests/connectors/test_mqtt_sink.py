import pytest

from tests.connectors.harness import numbered, open_sink, parcel
from tests.servers.process import until
from tidegate.connectors.live import RefusedError, UnavailableError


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
