import gzip
import json
import ssl
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from pydantic import ValidationError

from tests.connectors.harness import Journal, open_sink, parcel
from tests.servers.process import LOOPBACK, free_port
from tests.servers.web import WebServer
from tidegate.connectors.http.bodies import MAX_BODY_BYTES
from tidegate.connectors.http.settings import HttpInput
from tidegate.connectors.live import RefusedError, UnavailableError


@pytest.fixture
def place():
    return f"http://{LOOPBACK}:{free_port()}"


@pytest.fixture
def client():
    with httpx.Client(trust_env=False, timeout=30) as client:
        yield client


def test_a_post_is_answered_only_once_it_is_stored(cleanup, place, client):
    journal = Journal(cleanup).open({"url": f"{place}/in"})
    journal.syncs = False
    with ThreadPoolExecutor() as pool:
        posted = pool.submit(client.post, f"{place}/in", content=b"1")
        journal.wait(lambda: journal.unsynced)
        assert not posted.done()
        journal.sync()
        assert posted.result().status_code == 202


def test_inputs_share_a_port_and_read_columns_from_their_paths(cleanup, place, client):
    rooms = Journal(cleanup).open({"url": place + "/rooms/{id}"})
    doors = Journal(cleanup, name="doors").open({"url": f"{place}/doors"})
    paths = ("/rooms/a%2Fb%20c", "/doors/", "/rooms/a/b", "/")
    statuses = [client.post(place + path, content=b"1").status_code for path in paths]
    assert statuses == [202, 202, 404, 404]
    assert (rooms.columns, doors.payloads) == ([{"id": "a/b c"}], [b"1"])
    rooms.stop()
    assert client.post(f"{place}/doors", content=b"2").status_code == 202


def test_bodies_of_lines_documents_and_tables(cleanup, place, client):
    journal = Journal(cleanup).open({"url": place})
    client.post(place, content=b'{"n": 1}\n{"n": 2}\n')
    client.post(place, content=gzip.compress(b'{\n"n": 3}'), headers={"Content-Encoding": "gzip"})
    client.post(place, content=b"n\n4\n", headers={"Content-Type": "text/csv"})
    assert journal.payloads == [b'{"n": 1}', b'{"n": 2}', b'{\n"n": 3}', b"4"]
    assert journal.kept[-1].header == b"n"


def test_what_is_refused_is_not_kept(cleanup, place, client):
    journal = Journal(cleanup).open({"url": place})
    packed = {"Content-Encoding": "gzip"}
    huge = gzip.compress(bytes(MAX_BODY_BYTES + 1), 1)
    answers = [
        client.get(place),
        client.post(place, content=b"1", headers={"Origin": "http://localhost"}),
        client.post(place, content=huge, headers=packed),
        client.post(place, content=huge[:50], headers=packed),
    ]
    journal.room.clear()
    answers.append(client.post(place, content=b"1"))
    assert [answer.status_code for answer in answers] == [405, 403, 413, 400, 503]
    assert "32 MiB" in answers[2].text
    assert not journal.payloads


def test_a_token_over_tls(cleanup, place, certificates):
    url = place.replace("http:", "https:")
    files = {"cert_file": str(certificates.server_cert), "key_file": str(certificates.server_key)}
    journal = Journal(cleanup).open({"url": url, "token": "s3cret", **files})
    trust = ssl.create_default_context(cafile=certificates.ca)
    with httpx.Client(verify=trust, trust_env=False) as client:
        for token, status in (("wrong", 401), ("s3cret", 202)):
            headers = {"Authorization": f"Bearer {token}"}
            assert client.post(url, content=token, headers=headers).status_code == status
    assert journal.payloads == [b"s3cret"]
    sink = open_sink(cleanup, {"url": url, "token": "s3cret", "ca_file": str(certificates.ca)})
    sink.send(parcel(0, 1))
    with pytest.raises(UnavailableError, match="CERTIFICATE"):
        open_sink(cleanup, {"url": url, "token": "s3cret"}).send(parcel(1, 2))
    assert len(journal.payloads) == 2


def test_the_network_needs_a_token():
    with pytest.raises(ValidationError, match="anyone on the network"):
        HttpInput(url="http://0.0.0.0:8080/in")


def test_a_port_that_is_taken_is_named(cleanup):
    server = cleanup.enter_context(WebServer())
    journal = Journal(cleanup).open({"url": f"http://{LOOPBACK}:{server.port}"}, wait=False)
    assert f"cannot listen on {LOOPBACK}:{server.port}" in journal.wait_for_failure()


def test_polling_goes_on_through_failures(cleanup):
    answers = iter([(200, b"1", {}), (500, b"", {}), (302, b"", {"Location": "/other"})])
    server = cleanup.enter_context(WebServer(lambda _: next(answers, (200, b"2", {}))))
    url = f"http://{LOOPBACK}:{server.port}/status?all=1"
    journal = Journal(cleanup).open({"url": url, "poll": "20 ms", "headers": {"X-Key": "k"}}, False)
    assert journal.wait_for(3)[:3] == [b"1", b"2", b"2"]
    assert ["500" in journal.errors[0], "302" in journal.errors[1]] == [True, True]
    assert {(r.path, r.headers["X-Key"]) for r in server.requests} == {("/status?all=1", "k")}


def test_a_refused_poll_is_an_error(cleanup):
    server = cleanup.enter_context(WebServer(lambda _: (401, b"", {})))
    values = {"url": f"http://{LOOPBACK}:{server.port}", "poll": "1 s"}
    assert "401" in Journal(cleanup).open(values, wait=False).wait_for_failure()


def test_a_value_stays_one_part_of_the_url(cleanup):
    server = cleanup.enter_context(WebServer())
    sink = open_sink(cleanup, {"url": f"http://{LOOPBACK}:{server.port}/lamps/{{id}}/on?n={{n}}"})
    with pytest.raises(RefusedError) as refusal:
        sink.send(parcel(0, 4, id=["../a?b#c", "..", None, "x\r\ny"]))
    assert set(refusal.value.reasons) == {1, 2}
    assert [request.path for request in server.requests] == [
        "/lamps/..%2Fa%3Fb%23c/on?n=0",
        "/lamps/x%0D%0Ay/on?n=3",
    ]


def test_a_webhook_goes_on_from_the_row_that_failed(cleanup):
    statuses = iter([200, 422, 503, 200])
    server = cleanup.enter_context(WebServer(lambda _: (next(statuses), b"", {})))
    sink = open_sink(cleanup, {"url": f"http://{LOOPBACK}:{server.port}"})
    with pytest.raises(UnavailableError, match="503"):
        sink.send(parcel(0, 3))
    with pytest.raises(RefusedError, match="422") as refusal:
        sink.send(parcel(0, 3))
    assert list(refusal.value.reasons) == [1]
    assert [json.loads(request.body)["n"] for request in server.requests] == [0, 1, 2, 2]
    assert server.requests[0].headers["Content-Type"] == "application/json"
