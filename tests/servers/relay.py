"""A wire between a client and a server of the tests, which can be cut or made to lose replies."""

import socket
import threading
from contextlib import contextmanager, suppress

from tests.servers.process import LOOPBACK


class Relay:
    def __init__(self, target, answer=lambda first: None):
        """`answer` may reply to a client's first bytes in the server's place, and hang up."""
        self._target, self._answer = target, answer
        self._listener = socket.create_server((LOOPBACK, 0))
        self.port = self._listener.getsockname()[1]
        self._sockets, self._is_down = [], False
        self.loses_client_data = self.loses_server_data = False

    def __enter__(self):
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self._acceptor.start()
        return self

    def __exit__(self, *_):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._acceptor.join()
        self._listener.close()
        self.cut()

    def cut(self):
        while self._sockets:
            with suppress(OSError):
                self._sockets.pop().shutdown(socket.SHUT_RDWR)

    @contextmanager
    def outage(self):
        self._is_down = True
        self.cut()
        try:
            yield
        finally:
            self._is_down = self.loses_client_data = self.loses_server_data = False

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=[client], daemon=True).start()

    def _serve(self, client):
        with client, suppress(OSError):
            self._sockets.append(client)
            first = b"" if self._is_down else client.recv(65536)
            if not first or (reply := self._answer(first)) is not None:
                client.sendall(first and reply)
                return
            with socket.create_connection((LOOPBACK, self._target)) as server:
                server.sendall(first)
                back = threading.Thread(
                    target=self._pump, args=[server, client, False], daemon=True
                )
                back.start()
                self._pump(client, server, True)
                back.join()

    def _pump(self, source, target, from_client):
        with suppress(OSError):
            target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(65536):
                if not (self.loses_client_data if from_client else self.loses_server_data):
                    target.sendall(data)
        with suppress(OSError):
            target.shutdown(socket.SHUT_RDWR)
