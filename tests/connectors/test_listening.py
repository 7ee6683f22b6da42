"""The socket that HTTP inputs, TCP inputs and the server listen on."""

import socket

from tidegate.connectors.listening import listen


def test_an_answer_is_not_held_back_for_a_receipt():
    with (
        listen("127.0.0.1", 0) as listener,
        socket.create_connection(listener.getsockname()),
        listener.accept()[0] as accepted,
    ):
        assert accepted.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)
