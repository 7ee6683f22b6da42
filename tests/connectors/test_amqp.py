import uuid

import pytest

from tests.connectors.harness import SCHEMA, Journal, numbered, open_sink, parcel, send_until_taken
from tests.servers.process import until
from tests.servers.relay import Relay
from tidegate.connectors.live import RefusedError, UnavailableError
from tidegate.plan.types import STRING, Schema


@pytest.fixture
def journal(cleanup):
    return Journal(cleanup)


@pytest.fixture
def name():
    return uuid.uuid4().hex


def test_a_stream_is_routed_for_one_component_or_for_all(rabbitmq, cleanup, name):
    settings = {"url": rabbitmq.url(name)}
    every = Journal(cleanup, name="Metrics").open(settings)
    one = Journal(cleanup, name="Metrics").open(settings | {"component": "Edge"})
    rabbitmq.publish(name, "Edge.Logs.e1", [b"another stream"])
    schema = SCHEMA + Schema.of([("component", STRING)])
    rows = parcel(0, 3, component=["Core", "Edge", "Edge"], id=["c1", None, "10.0.0.1"])
    open_sink(cleanup, settings, schema, name="Metrics").send(rows)
    assert (every.wait_for(3), one.wait_for(2)) == (numbered(0, 3), numbered(1, 3))
    assert every.columns == [
        {"component": "Core", "id": "c1"},
        {"component": "Edge"},
        {"component": "Edge", "id": "10.0.0.1"},
    ]


def test_a_value_stays_one_word_of_a_routing_key(rabbitmq, journal, cleanup, name):
    settings = {"url": rabbitmq.url(f"{name}/plant.{{id}}.set")}
    journal.open(settings)
    open_sink(cleanup, settings).send(parcel(0, 1, id=["a.#"]))
    journal.wait_for(1)
    assert journal.columns == [{"id": "a%2E%23"}]


def test_a_row_that_no_queue_takes_is_refused_alone(rabbitmq, cleanup, name):
    rabbitmq.bind(name, name, "known")
    sink = open_sink(cleanup, {"url": rabbitmq.url(f"{name}/{{id}}")})
    with pytest.raises(RefusedError) as refusal:
        sink.send(parcel(0, 3, id=["known", "unknown", "known"], expires_in=60))
    assert refusal.value.reasons == {1: "no queue is bound to `unknown`"}
    taken = rabbitmq.take(name)
    assert [body for _, _, body in taken] == numbered(0, 3)[::2]
    assert 30_000 < int(taken[0][1].expiration) <= 60_000


def test_a_full_queue_makes_rows_wait(rabbitmq, cleanup, name):
    with rabbitmq.channel() as channel:
        channel.queue_declare(name, arguments={"x-max-length": 1, "x-overflow": "reject-publish"})
    sink = open_sink(cleanup, {"url": rabbitmq.url(""), "queue": name})
    sink.send(parcel(0, 1))
    with pytest.raises(UnavailableError, match="full"):
        sink.send(parcel(1, 2))
    rabbitmq.take(name)
    sink.send(parcel(1, 2))


def test_a_parcel_gets_through_a_queue_that_is_shorter(rabbitmq, cleanup, name):
    with rabbitmq.channel() as channel:
        channel.queue_declare(name, arguments={"x-max-length": 8, "x-overflow": "reject-publish"})
    sink, taken = open_sink(cleanup, {"url": rabbitmq.url(""), "queue": name}), []

    def is_sent():
        try:
            sink.send(parcel(0, 40))
        except UnavailableError:
            return False
        finally:
            taken.extend(body for _, _, body in rabbitmq.take(name))
        return True

    until(is_sent)
    assert list(dict.fromkeys(taken)) == numbered(0, 40)


def test_old_delivery_tags_are_not_used_on_a_new_channel(rabbitmq, journal, cleanup, name):
    relay = cleanup.enter_context(Relay(rabbitmq.port))
    journal.open({"url": rabbitmq.url("", relay.port), "queue": name}).syncs = False
    rabbitmq.publish("", name, numbered(0, 10))

    def unsynced():
        return sum(len(messages) for messages, _ in journal.unsynced)

    journal.wait(lambda: unsynced() == 10)
    old = list(journal.unsynced)
    relay.cut()
    journal.wait(lambda: unsynced() == 20)
    for _, stored in old:
        stored()
    journal.stop()
    returned = []
    until(lambda: returned.extend(rabbitmq.take(name)) or len(returned) == 10)
    assert len(journal.errors) == 1


def test_a_deleted_queue_is_made_again(rabbitmq, journal, name):
    journal.open({"url": rabbitmq.url(f"{name}/#"), "queue": name})
    with rabbitmq.channel() as channel:
        channel.queue_delete(name)
    journal.wait(lambda: journal.errors and journal.is_connected)
    rabbitmq.publish(name, "a", [b"1"])
    assert journal.wait_for(1) == [b"1"]
    assert "the queue was deleted" in journal.errors[0]


def test_an_edited_key_drops_the_old_binding(rabbitmq, journal, cleanup, name):
    journal.open({"url": rabbitmq.url(f"{name}/old")})
    journal.open({"url": rabbitmq.url(f"{name}/new")})
    with pytest.raises(RefusedError) as refusal:
        open_sink(cleanup, {"url": rabbitmq.url(f"{name}/{{id}}")}).send(
            parcel(0, 2, id=["old", "new"])
        )
    assert (list(refusal.value.reasons), journal.wait_for(1)) == ([0], numbered(1, 2))


@pytest.mark.parametrize(
    ("settings", "path", "refusal"),
    [
        ({"password": "wrong-one"}, "x", "refused the user `tidegate`"),
        ({"vhost": "absent"}, "x", "refused the virtual host `absent`"),
        ({}, "amq.reserved", "ACCESS_REFUSED"),
    ],
)
def test_a_refusal_is_named(rabbitmq, journal, cleanup, settings, path, refusal):
    settings = settings | {"url": rabbitmq.url(path)}
    assert refusal in journal.open(settings, wait=False).wait_for_failure()
    with pytest.raises(UnavailableError, match=refusal):
        open_sink(cleanup, settings).send(parcel(0, 1))


def test_tls_with_a_client_certificate(rabbitmq, certificates, journal, cleanup, name):
    settings = {"url": rabbitmq.url(name, rabbitmq.tls_port).replace("amqp", "amqps", 1)}
    assert "is not trusted" in journal.open(settings, wait=False).wait_for_failure()
    journal.open(settings | certificates.settings)
    open_sink(cleanup, settings | certificates.settings, name="readings").send(parcel(0, 100))
    assert journal.wait_for(100) == numbered(0, 100)


def test_queues_and_their_messages_outlast_a_restart(rabbitmq, journal, cleanup, name):
    settings = {"url": rabbitmq.url(f"{name}/k")}
    journal.open(settings).room.clear()
    sink = open_sink(cleanup, settings)
    sink.send(parcel(0, 5))
    rabbitmq.stop()
    journal.wait(lambda: not journal.is_connected)
    rabbitmq.start()
    send_until_taken(sink, parcel(5, 10))
    journal.room.set()
    assert journal.wait_for(10) == numbered(0, 10)
