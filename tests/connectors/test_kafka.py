import socket
import ssl
import threading
from contextlib import suppress

import pytest
from confluent_kafka import KafkaError

from tests.connectors.harness import Journal, numbered, open_sink, parcel
from tests.servers.process import LOOPBACK
from tidegate.connectors.live import RefusedError, UnavailableError
from tidegate.diagnostics import ProgramError


@pytest.fixture
def journal(cleanup):
    return Journal(cleanup)


def test_each_partition_says_whether_it_has_a_backlog(kafka, journal):
    topic = kafka.topic(partitions=3)
    kafka.publish(topic, numbered(0, 25_000), partition=1)
    kafka.publish(topic, numbered(0, 1), partition=2)
    states, put = [], journal.put
    journal.put = lambda m, stored=None: (
        m and states.append((m.partition, journal.behind[m.partition])),
        put(m),
    )
    journal.open({"url": kafka.url(topic)}).wait_for(25_001)
    journal.wait(lambda: journal.behind == {"0": False, "1": False, "2": False})
    assert journal.partitions == ("0", "1", "2")
    assert set(states) == {("1", True), ("2", True)}


def test_starting_at_the_latest_holds_only_for_the_first_run(kafka, journal):
    topic = kafka.topic()
    kafka.publish(topic, [b"before"])
    settings = {"url": kafka.url(topic), "start": "latest"}
    journal.open(settings).stop()
    kafka.publish(topic, [b"between"])
    assert journal.open(settings).wait_for(1) == [b"between"]


def test_only_what_was_there_before_the_first_run_is_past(kafka, journal):
    topic = kafka.topic()
    kafka.publish(topic, [b"before"])
    journal.open({"url": kafka.url(topic)}).wait_for(1)
    assert journal.is_past
    journal.stop()
    kafka.publish(topic, [b"between"])
    journal.open({"url": kafka.url(topic)}).wait_for(2)
    assert not journal.is_past


def test_the_offsets_of_another_topic_are_not_used(kafka, journal):
    first, second = kafka.topic(), kafka.topic()
    kafka.publish(first, [b"a", b"b"])
    kafka.publish(second, [b"c"])
    journal.open({"url": kafka.url(first)}).wait_for(2)
    assert journal.open({"url": kafka.url(second)}).wait_for(3) == [b"a", b"b", b"c"]


def test_a_new_partition_is_read_from_its_start(kafka, journal):
    topic = kafka.topic(partitions=1)
    journal.open({"url": kafka.url(topic), "start": "latest", "discover_every": "1 s"})
    kafka.mock("topic_delete", topic)  # The mock cannot add a partition.
    kafka.mock("topic_create", topic, 2, 1)
    kafka.publish(topic, [b"new"], partition=1)
    assert (journal.wait_for(1), journal.partitions) == ([b"new"], ("0", "1"))


def test_an_expired_offset_is_an_error_until_it_is_skipped(kafka, journal):
    topic = kafka.topic()
    settings = {"url": kafka.url(topic)}
    kafka.publish(topic, [b"read"])
    journal.open(settings).wait_for(1)
    journal.stop()
    for payload in (b"expired", b"kept"):
        kafka.publish(topic, [payload])
    kafka.mock("partition_delete_records", topic, 0, 2)
    error = journal.open(settings, wait=False).wait_for_failure()
    assert f"the saved offset 1 of `{topic}`, partition 0, has expired" in error
    assert journal.open(settings | {"skip_expired": True}).wait_for(2) == [b"read", b"kept"]


def test_keys_fill_and_read_columns_and_land_where_java_puts_them(kafka, journal, cleanup):
    topic = kafka.topic(partitions=7)
    settings = {"url": kafka.url(topic), "key": "{id}"}
    hashes = {"21": -973932308, "foobar": -790332482, "abc": 479470107}  # Java's murmur2
    open_sink(cleanup, settings).send(parcel(0, 3, id=list(hashes)))
    landed = {message.key().decode(): message.partition() for message in kafka.read(topic)}
    assert landed == {key: (value & 0x7FFFFFFF) % 7 for key, value in hashes.items()}
    journal.open(settings).wait_for(3)
    assert {columns["id"] for columns in journal.columns} == set(hashes)


def test_a_bad_topic_or_a_huge_message_refuses_only_its_row(kafka, cleanup):
    topic = kafka.topic()
    rows = parcel(0, 3, id=["a/b", topic, topic], payloads=[b"a", b"b" * 2_000_000, b"c"])
    with pytest.raises(RefusedError) as refusal:
        open_sink(cleanup, {"url": kafka.url("{id}")}).send(rows)
    assert sorted(refusal.value.reasons) == [0, 1]
    assert [message.value() for message in kafka.read(topic)] == [b"c"]


def test_a_refused_topic_is_named(kafka, journal, cleanup):
    topic = kafka.topic()
    kafka.mock("topic_set_error", topic, KafkaError.TOPIC_AUTHORIZATION_FAILED)
    refusal = f"refused the topic `{topic}`"
    assert refusal in journal.open({"url": kafka.url(topic)}, wait=False).wait_for_failure()
    with pytest.raises(UnavailableError, match=refusal):
        open_sink(cleanup, {"url": kafka.url(topic)}).send(parcel(0, 1))


def test_a_user_that_cannot_sign_in_is_named(kafka, journal):
    settings = {"url": kafka.url(kafka.topic()), "username": "ann", "password": "wrong-one"}
    error = journal.open(settings, wait=False).wait_for_failure()
    assert "refused the user `ann`" in error
    assert "wrong-one" not in error


def test_an_unknown_option_is_a_mistake_before_anything_runs(kafka, journal, cleanup):
    settings = {"url": kafka.url("t"), "options": {"no.such": 1}}
    with pytest.raises(ProgramError, match=r"no\.such"):
        journal.open(settings)
    with pytest.raises(ProgramError, match=r"no\.such"):
        open_sink(cleanup, settings)


def test_tls_checks_the_broker_and_shows_the_client_certificate(certificates, journal, cleanup):
    """The mock has no TLS, so this server only shakes hands."""
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=certificates.ca)
    context.load_cert_chain(certificates.server_cert, certificates.server_key)
    context.verify_mode, clients = ssl.CERT_REQUIRED, []
    listener = cleanup.enter_context(socket.create_server((LOOPBACK, 0)))
    cleanup.callback(listener.shutdown, socket.SHUT_RDWR)

    def shake_hands():
        with suppress(OSError):
            while plain := listener.accept()[0]:
                with suppress(OSError), context.wrap_socket(plain, server_side=True) as secure:
                    clients.append(secure.getpeercert()["subjectAltName"])

    threading.Thread(target=shake_hands, daemon=True).start()
    settings = {"url": f"kafka://{LOOPBACK}:{listener.getsockname()[1]}/t", "tls": True}
    assert "`ca_file`" in journal.open(settings, wait=False).wait_for_failure()
    journal.open(settings | certificates.settings, wait=False).wait(lambda: clients)
    assert clients[0] == (("DNS", "gateway.example"),)
