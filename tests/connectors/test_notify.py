import asyncio
import json

import pytest
import slixmpp

from tests.connectors.harness import open_sink, parcel
from tests.servers.process import LOOPBACK, free_port
from tests.servers.prosody import USERS
from tests.servers.web import WebServer
from tidegate.connectors.live import RefusedError, UnavailableError
from tidegate.diagnostics import ProgramError

pytestmark = pytest.mark.filterwarnings("ignore:'imghdr' is deprecated")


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
def test_xmpp_on_a_real_server(cleanup, prosody, certificates):
    url = f"xmpp://{LOOPBACK}:{prosody.port}/operator"
    login = {"username": "tidegate@localhost", "password": USERS["tidegate"]}
    values = {"url": url, **login, "ca_file": certificates.ca, "body": "<b>{id}</b> is {n}"}
    for wrong, said in (
        ({"password": "wrong"}, "password"),
        ({"ca_file": None}, "certificate"),
        ({"url": f"xmpp://{LOOPBACK}:{free_port()}/operator"}, "cannot be reached"),
    ):
        with pytest.raises(UnavailableError, match=said):
            open_sink(cleanup, values | wrong).send(parcel(0, 1))
    with pytest.raises(RefusedError, match="nobody"):
        open_sink(cleanup, values | {"url": url.replace("operator", "nobody")}).send(parcel(0, 1))
    open_sink(cleanup, values).send(parcel(1, 2, id=["a\0"]))
    assert asyncio.run(first_message(prosody, certificates)) == "results\n<b>a\ufffd</b> is 1"
