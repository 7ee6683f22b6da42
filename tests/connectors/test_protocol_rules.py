"""What the protocols allow the other side to do, which must lose, repeat and block nothing."""

import json
import socket
import threading
import time
import uuid
from contextlib import closing
from email.utils import formatdate

import psycopg
import pytest
from confluent_kafka import KafkaError
from pydantic import ValidationError

from tests.connectors.contract.other_peers import Postgresql
from tests.connectors.harness import SCHEMA, Journal, numbered, open_sink, parcel, send_until_taken
from tests.servers.kafka import Kafka
from tests.servers.process import LOOPBACK, free_port, until
from tests.servers.rabbitmq import LARGEST_MESSAGE
from tests.servers.relay import Relay
from tests.servers.web import LineServer, WebServer
from tidegate.connectors.follow.tail import Tail
from tidegate.connectors.http.caller import HttpCaller
from tidegate.connectors.http.settings import HttpService
from tidegate.connectors.live import RefusedError, Site, UnavailableError
from tidegate.connectors.mqtt.settings import MqttService
from tidegate.connectors.services.calls import CallError, Request
from tidegate.connectors.settings import InputSettings
from tidegate.plan.types import Schema

PRODUCE, FIND_COORDINATOR = 0, 10


def refusals(sink, rows):
    with pytest.raises(RefusedError) as refusal:
        send_until_taken(sink, rows)
    return refusal.value.reasons


@pytest.mark.parametrize(
    ("model", "url"), [(HttpService, "http://localhost/a"), (MqttService, "mqtt://localhost/a")]
)
def test_a_service_that_names_a_certificate_does_not_talk_in_the_clear(model, url):
    with pytest.raises(ValidationError, match="no TLS"):
        model.model_validate({"url": url, "ca_file": "ca.pem"})


def test_a_message_that_makes_an_mqtt_broker_hang_up_is_refused_alone(mosquitto, cleanup):
    listener = mosquitto.client("#")
    sink = open_sink(cleanup, {"url": mosquitto.url("{id...}")})
    assert list(refusals(sink, parcel(0, 3, id=["a", "deep/" * 300, "c"]))) == [1]
    until(lambda: {message.topic for message in listener.wait_for(2)} == {"a", "c"})


def test_a_broker_that_has_spoken_mqtt_5_is_not_taken_for_an_older_one(mosquitto, cleanup):
    greetings = []

    def hang_up_on_the_second(first):
        greetings.append(b"MQTT\x05" in first)
        return b"" if len(greetings) == 2 else None

    relay = cleanup.enter_context(Relay(mosquitto.port, hang_up_on_the_second))
    sink = open_sink(cleanup, {"url": f"mqtt://{LOOPBACK}:{relay.port}/t"})
    sink.send(parcel(0, 1))
    relay.cut()
    send_until_taken(sink, parcel(1, 2))
    assert greetings == [True] * 3


@pytest.fixture
def own_kafka():
    with Kafka() as cluster:
        yield cluster


def test_rows_that_kafka_refuses_as_a_batch_are_sent_in_smaller_ones(own_kafka, cleanup):
    topic = own_kafka.topic()
    own_kafka.fail(PRODUCE, KafkaError.MSG_SIZE_TOO_LARGE)
    settings = {
        "url": own_kafka.url(topic),
        "options": {"batch.num.messages": "8", "linger.ms": "5000"},
    }
    send_until_taken(open_sink(cleanup, settings), parcel(0, 8))
    assert sorted(each.value() for each in own_kafka.read(topic)) == numbered(0, 8)


def test_kafka_needs_no_right_to_a_group(own_kafka, cleanup):
    topic = own_kafka.topic()
    own_kafka.publish(topic, numbered(0, 5))
    own_kafka.fail(FIND_COORDINATOR, *[KafkaError.GROUP_AUTHORIZATION_FAILED] * 3)
    journal = Journal(cleanup).open({"url": own_kafka.url(topic)})
    assert (journal.wait_for(5), journal.errors) == (numbered(0, 5), [])


def test_all_of_a_kafka_topic_that_is_made_later_is_news(own_kafka, cleanup):
    topic = own_kafka.topic()
    own_kafka.publish(topic, numbered(0, 5))
    own_kafka.fail_topic(topic, KafkaError.UNKNOWN_TOPIC_OR_PART)
    journal = Journal(cleanup).open({"url": own_kafka.url(topic), "start": "latest"}, wait=False)
    journal.wait(lambda: journal.errors)
    own_kafka.fail_topic(topic, KafkaError.NO_ERROR)
    assert (journal.wait_for(5), journal.is_past) == (numbered(0, 5), False)


def test_a_message_that_is_too_large_for_rabbitmq_is_refused_alone(rabbitmq, cleanup):
    queue = uuid.uuid4().hex
    sink = open_sink(cleanup, {"url": rabbitmq.url(""), "queue": queue})
    rows = parcel(0, 3, payloads=[b"1", bytes(LARGEST_MESSAGE + 1), b"3"])
    assert list(refusals(sink, rows)) == [1]
    assert {body for *_, body in rabbitmq.take(queue)} == {b"1", b"3"}


def test_rows_are_not_repeated_to_a_rabbitmq_that_blocks(rabbitmq, cleanup):
    queue = uuid.uuid4().hex
    sink = open_sink(cleanup, {"url": rabbitmq.url(""), "queue": queue, "timeout": "4 s"})
    send_until_taken(sink, parcel(0, 1))
    rabbitmq.take(queue)
    with rabbitmq.short_of_memory():
        for _ in range(2):
            with pytest.raises(UnavailableError, match="low on memory"):
                sink.send(parcel(1, 4))
    send_until_taken(sink, parcel(1, 4))
    assert [body for *_, body in rabbitmq.take(queue)] == numbered(1, 4)


@pytest.fixture
def stalled(cleanup):
    """A TCP output whose reader has stopped in the middle of a parcel."""
    listener = cleanup.enter_context(socket.create_server((LOOPBACK, 0)))
    url = f"tcp://{LOOPBACK}:{listener.getsockname()[1]}"
    sink = open_sink(cleanup, {"url": url, "timeout": "1 s"})
    rows = parcel(0, 32, payloads=[b"%02d" % n * 500_000 for n in range(32)])
    with pytest.raises(UnavailableError, match="stopped reading"):
        sink.send(rows)
    connection = cleanup.enter_context(listener.accept()[0])
    return sink, rows, cleanup.enter_context(connection.makefile("rb"))


def test_a_tcp_reader_that_pauses_gets_each_line_once(stalled):
    (sink, rows, reader), lines = stalled, []
    reading = threading.Thread(target=lambda: lines.extend(reader), daemon=True)
    reading.start()
    send_until_taken(sink, rows)
    sink.close()
    reading.join(30)
    assert [line.rstrip() for line in lines] == rows.payloads


def test_half_a_line_on_tcp_does_not_end_as_a_whole_one(stalled):
    sink, _, reader = stalled
    sink.close()
    with pytest.raises(ConnectionResetError):
        reader.read()


@pytest.mark.parametrize("form", ["seconds", "date"])
def test_a_webhook_keeps_to_retry_after_for_that_url_alone(cleanup, form):
    wait = "600" if form == "seconds" else formatdate(time.time() + 600, usegmt=True)
    busy = (429, b"", {"Retry-After": wait})
    server = WebServer(lambda request: busy if request.path == "/a" else (200, b"", {}))
    sink = open_sink(
        cleanup, {"url": f"http://{LOOPBACK}:{cleanup.enter_context(server).port}/{{id}}"}
    )
    for _ in range(3):
        with pytest.raises(UnavailableError, match="429"):
            sink.send(parcel(0, 1))
    sink.send(parcel(1, 2, id=["b"]))
    assert [request.path for request in server.requests] == ["/a", "/b"]


@pytest.mark.parametrize(
    ("answer", "path", "outcome"),
    [
        ((301, b"", {"Location": "/new"}), "hook", UnavailableError),
        ((308, b"", {"Location": "/new"}), "hook", UnavailableError),
        ((404, b"", {}), "hook", UnavailableError),
        ((404, b"", {}), "{id}", RefusedError),
        ((302, b"", {"Location": "/new"}), "hook", RefusedError),
        ((303, b"", {"Location": "/done"}), "hook", None),
        ((200, b"cut", {"Content-Length": 9, "Connection": "close"}), "hook", None),
    ],
)
def test_only_an_answer_about_the_row_refuses_it(cleanup, answer, path, outcome):
    server = cleanup.enter_context(WebServer(lambda _: answer))
    sink, raised = open_sink(cleanup, {"url": f"http://{LOOPBACK}:{server.port}/{path}"}), None
    try:
        sink.send(parcel(0, 1))
    except (RefusedError, UnavailableError) as error:
        raised = type(error)
    assert (raised, len(server.requests)) == (outcome, 1)


def test_a_call_sits_out_a_short_retry_after(cleanup):
    asked = []

    def answer(_):
        asked.append(time.monotonic())
        return (200, b"7", {}) if asked[-1] >= asked[0] + 1 else (503, b"", {"Retry-After": "1"})

    server = cleanup.enter_context(WebServer(answer))
    settings = HttpService(url=f"http://{LOOPBACK}:{server.port}/a")
    caller = cleanup.enter_context(closing(HttpCaller(settings, Site("meters"))))
    call = Request("m", "Meter", "read", {}, Schema(()), SCHEMA.select(["n"]), timeout=60)
    with pytest.raises(CallError, match="503"):
        caller.call(call)
    assert caller.call(call) == {"n": "7"}


def test_a_poll_of_a_server_that_is_not_trusted_ends_the_run(cleanup, certificates):
    url = f"https://localhost:{free_port()}/a"
    own = {"cert_file": str(certificates.server_cert), "key_file": str(certificates.server_key)}
    Journal(cleanup).open({"url": url, **own})
    polled = Journal(cleanup).open({"url": url, "poll": "1 s"}, wait=False)
    assert "is not trusted" in polled.wait_for_failure()


def test_a_point_that_influxdb_cloud_cannot_take_is_refused(cleanup):
    said = {"message": "no data written, errors encountered on line(s): line 1: wrong type"}
    server = cleanup.enter_context(WebServer(lambda _: (400, json.dumps(said).encode(), {})))
    sink = open_sink(cleanup, {"url": f"influxdb://{LOOPBACK}:{server.port}/plant", "token": "t"})
    with pytest.raises(RefusedError, match="wrong type"):
        sink.send(parcel(0, 1))


def test_a_file_that_is_rotated_as_it_is_opened_is_not_taken_for_its_successor(tmp_path):
    path = tmp_path / "a.log"
    path.write_bytes(b"1\n")
    status = path.stat()
    path.rename(tmp_path / "a.log.1")
    path.write_bytes(b"2\n")
    with pytest.raises(FileNotFoundError):
        Tail("a.log", path, InputSettings(url="a.log")).read(status)


def test_lines_that_end_in_a_carriage_return_alone(cleanup, tmp_path):
    (tmp_path / "a.csv").write_bytes(data := b"id,v\ra,1\rb,2\rc,")
    followed = Journal(cleanup, base=tmp_path).open({"url": "a.csv", "follow": True})
    assert (followed.wait_for(2), followed.kept[0].header) == ([b"a,1", b"b,2"], b"id,v")
    gateway = cleanup.enter_context(LineServer(data))
    dialled = Journal(cleanup).open({"url": f"tcp://{LOOPBACK}:{gateway.port}", "connect": True})
    assert dialled.wait_for(3) == [b"id,v", b"a,1", b"b,2"]


def test_a_folder_that_is_mounted_late_is_not_read_again(cleanup, tmp_path):
    (tmp_path / "logs").mkdir()
    (tmp_path / "logs/a.log").write_bytes(b"1\n")
    settings = {"url": "logs/a.log", "follow": True}
    journal = Journal(cleanup, base=tmp_path).open(settings)
    journal.stop()
    (tmp_path / "logs").rename(tmp_path / "away")
    journal.behind.clear()
    journal.open(settings).wait(lambda: journal.behind == {"": False})
    with (tmp_path / "away/a.log").open("ab") as file:
        file.write(b"2\n")
    (tmp_path / "away").rename(tmp_path / "logs")
    assert journal.wait_for(2) == [b"1", b"2"]


@pytest.mark.filterwarnings("ignore:'imghdr' is deprecated")
def test_a_notification_that_is_too_long_for_its_service_is_split(cleanup):
    server = cleanup.enter_context(WebServer())
    sink = open_sink(cleanup, {"url": f"notify:json://{LOOPBACK}:{server.port}", "body": "{id}"})
    sink.send(parcel(0, 1, id=["x" * 40_000]))
    parts = [json.loads(request.body)["message"] for request in server.requests]
    assert (len(parts), "".join(parts).count("x")) == (2, 40_000)


@pytest.mark.filterwarnings(
    "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"
)
def test_no_password_goes_to_an_xmpp_server_that_offers_no_tls(cleanup):
    offer = (
        b"<stream:stream xmlns='jabber:client' xmlns:stream='http://etherx.jabber.org/streams' "
        b"version='1.0' id='1'><stream:features>"
        b"<mechanisms xmlns='urn:ietf:params:xml:ns:xmpp-sasl'><mechanism>LOGIN</mechanism>"
        b"</mechanisms></stream:features>"
    )
    server = cleanup.enter_context(LineServer(offer))
    sink = open_sink(cleanup, {"url": f"xmpp://user:secret@{LOOPBACK}:{server.port}/duty"})
    with pytest.raises(UnavailableError, match="offers no TLS"):
        sink.send(parcel(0, 1))
    assert b"<auth" not in b"".join(until(lambda: server.lines))


@pytest.fixture(params=[pytest.param(Postgresql, marks=Postgresql.marks)])
def database(request):
    return request.param(request.getfixturevalue)


def test_a_deferred_constraint_or_a_trigger_refuses_one_row(database, cleanup):
    database.connection.execute(
        """CREATE TABLE results (n BIGINT, id TEXT UNIQUE DEFERRABLE INITIALLY DEFERRED);
        CREATE FUNCTION veto() RETURNS trigger AS 'BEGIN RAISE ''no''; END' LANGUAGE plpgsql;
        CREATE TRIGGER veto BEFORE INSERT ON results FOR EACH ROW WHEN (NEW.n = 3)
        EXECUTE FUNCTION veto()"""
    )
    with pytest.raises(RefusedError) as refusal:
        open_sink(cleanup, database.output).send(parcel(0, 5, id=list("abacd")))
    assert list(refusal.value.reasons) == [2, 3]


def test_a_locked_table_is_reported_in_place_of_a_hang(database, cleanup):
    sink = open_sink(cleanup, database.output | {"timeout": "1 s"})
    send_until_taken(sink, parcel(0, 1))
    with database.connection.transaction():
        database.connection.execute("LOCK TABLE results")
        with pytest.raises(UnavailableError, match="lock timeout"):
            sink.send(parcel(1, 2))
    send_until_taken(sink, parcel(1, 2))
    assert database.connection.execute("SELECT count(*) FROM results").fetchone() == (2,)


def test_text_that_the_encoding_of_a_database_lacks_refuses_one_row(postgresql, cleanup):
    name = f"latin_{uuid.uuid4().hex}"
    with psycopg.connect(postgresql.url(), autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name} ENCODING LATIN1 TEMPLATE template0")
    with pytest.raises(RefusedError) as refusal:
        open_sink(cleanup, {"url": postgresql.url(name)}).send(parcel(0, 3, id=["é", "€", "c"]))
    assert list(refusal.value.reasons) == [1]
