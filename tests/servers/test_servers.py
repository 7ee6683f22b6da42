"""No server of the tests can be reached from another machine."""

import socket
import ssl
from contextlib import suppress
from pathlib import Path

import psycopg

from tests.servers.process import LOOPBACK

_LISTENING, _LOOPBACK_IN_HEX = "0A", "0100007F"


def hosts_listened_on(pid):
    """Return the addresses on which a process and its descendants listen."""
    hosts, handles = set(), set()
    with suppress(FileNotFoundError):
        handles = {
            str(each.readlink()) for each in Path(f"/proc/{pid}/fd").iterdir() if each.is_symlink()
        }
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            hosts = hosts.union(*map(hosts_listened_on, children.read_text().split()))
    for table in Path("/proc/net").glob("tcp*"):
        for fields in map(str.split, table.read_text().splitlines()[1:]):
            if fields[3] == _LISTENING and f"socket:[{fields[9]}]" in handles:
                hosts.add(fields[1].partition(":")[0])
    return hosts


def test_rabbitmq_listens_only_on_the_loopback(rabbitmq):
    for server in (rabbitmq, rabbitmq.mapper):
        assert hosts_listened_on(server.process.pid) - {"0" * 24 + "01000000"} == {_LOOPBACK_IN_HEX}


def test_postgresql_takes_its_user(postgresql):
    with psycopg.connect(postgresql.url()) as connection:
        assert connection.execute("SHOW listen_addresses").fetchone() == (LOOPBACK,)


def test_prosody_offers_a_login_after_starttls(prosody, certificates):
    opening = (
        b"<stream:stream to='localhost' version='1.0' xmlns='jabber:client' "
        b"xmlns:stream='http://etherx.jabber.org/streams'>"
    )

    def ask(stream, request, last):
        stream.sendall(request)
        answer = b""
        while last not in answer:
            answer += (data := stream.recv(4096))
            assert data, answer
        return answer

    with socket.create_connection((LOOPBACK, prosody.port), 30) as plain:
        ask(plain, opening, b"</stream:features>")
        ask(plain, b"<starttls xmlns='urn:ietf:params:xml:ns:xmpp-tls'/>", b"<proceed")
        context = ssl.create_default_context(cafile=certificates.ca)
        with context.wrap_socket(plain, server_hostname="localhost") as secure:
            assert b"PLAIN" in ask(secure, opening, b"</stream:features>")
    assert hosts_listened_on(prosody.process.pid) == {_LOOPBACK_IN_HEX}
