import socket
import struct

import pytest

from tests.connectors.harness import Journal, open_sink, parcel
from tests.servers.process import LOOPBACK, free_port, until
from tests.servers.web import LineServer
from tidegate.connectors.live import RefusedError
from tidegate.formats.limits import MAX_RECORD_BYTES


@pytest.fixture
def listening(cleanup):
    port = free_port()
    journal = Journal(cleanup).open({"url": f"tcp://{LOOPBACK}:{port}"})
    return journal, lambda: cleanup.enter_context(socket.create_connection((LOOPBACK, port)))


def test_a_line_split_across_packets_is_one_message(listening):
    journal, dial = listening
    first, second = dial(), dial()
    first.sendall(b"1\n2")
    journal.wait_for(1)
    second.sendall(b"30\r\n\n")
    journal.wait_for(2)
    first.sendall(b"1.5\n4")
    first.close()
    assert journal.wait_for(4) == [b"1", b"30", b"21.5", b"4"]


def test_half_a_line_from_a_broken_connection_is_no_reading(listening):
    journal, dial = listening
    broken = dial()
    broken.sendall(b"1\n2")
    journal.wait_for(1)
    broken.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    broken.close()
    dial().sendall(b"3\n")
    assert journal.wait_for(2) == [b"1", b"3"]


def test_a_line_past_the_limit_is_one_message_and_spares_the_next(listening):
    journal, dial = listening
    dial().sendall(b"x" * (MAX_RECORD_BYTES + (2 << 20)) + b"\n1\n")
    long, short = journal.wait_for(2)
    assert MAX_RECORD_BYTES < len(long) < MAX_RECORD_BYTES + (1 << 20)
    assert short == b"1"


def test_it_can_dial_a_gateway(cleanup):
    server = cleanup.enter_context(LineServer(b"a;b\n1;2\n"))
    values = {"url": f"tcp://{LOOPBACK}:{server.port}", "connect": True, "csv": {"header": True}}
    journal = Journal(cleanup).open(values)
    assert (journal.wait_for(1), journal.kept[0].header) == ([b"1;2"], b"a;b")


def test_a_value_cannot_add_a_line(cleanup):
    server = cleanup.enter_context(LineServer())
    sink = open_sink(cleanup, {"url": f"tcp://{LOOPBACK}:{server.port}"})
    with pytest.raises(RefusedError, match="line break"):
        sink.send(parcel(0, 2, payloads=[b"ON\nOFF", b"ON"]))
    assert until(lambda: server.lines) == [b"ON\n"]
