import asyncio
import json

import pytest
import slixmpp

from tests.connectors.harness import open_sink, parcel
from tests.servers.process import LOOPBACK
from tests.servers.prosody import USERS
from tests.servers.web import WebServer
from tidegate.connectors.live import UnavailableError
from tidegate.diagnostics import ProgramError


def test_a_title_is_one_line_and_the_default_body_lists_the_row(cleanup):
    server = cleanup.enter_context(WebServer())
    url = f"notify:json://{LOOPBACK}:{server.port}"
    open_sink(cleanup, {"url": url, "title": "Room {id}"}).send(parcel(7, 8, id=["a\nBcc: b"]))
    sent = json.loads(server.requests[0].body)
    assert (sent["title"], sent["message"]) == ("Room a Bcc: b", "n: 7\nid: a\nBcc: b")


def test_an_unknown_service_is_a_mistake_that_quotes_no_token(cleanup):
    with pytest.raises(ProgramError, match="Apprise") as error:
        open_sink(cleanup, {"url": "notify:nosuch://t0ken"})
    assert "t0ken" not in str(error.value)


async def first_message(prosody, certificates):
    client = slixmpp.ClientXMPP("operator@localhost", USERS["operator"])
    client.ssl_context.load_verify_locations(certificates.ca)
    client.enable_direct_tls = False
    heard = asyncio.get_running_loop().create_future()
    client.add_event_handler("session_start", lambda _: client.send_presence())
    client.add_event_handler("message", lambda message: heard.done() or heard.set_result(message))
    client.connect(LOOPBACK, prosody.port)
    try:
        return (await asyncio.wait_for(heard, 20))["body"]
    finally:
        await client.disconnect()


@pytest.mark.filterwarnings(
    "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"
)
def test_xmpp_on_a_real_server(cleanup, prosody, certificates, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(certificates.ca))

    def sink(password):
        url = f"xmpps://tidegate:{password}@localhost:{prosody.port}/operator?xmpp={LOOPBACK}"
        return open_sink(cleanup, {"url": url, "title": "", "body": "<b>{id}</b> is {n}"})

    with pytest.raises(UnavailableError):
        sink("wrong").send(parcel(0, 1))
    sink(USERS["tidegate"]).send(parcel(1, 2))
    assert asyncio.run(first_message(prosody, certificates)) == "<b>a</b> is 1"
