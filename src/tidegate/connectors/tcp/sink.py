"""Writes each row as one line."""

import socket
import struct
from contextlib import suppress

from tidegate.connectors.listening import keep_alive
from tidegate.connectors.live import Site
from tidegate.connectors.messages import Parcel
from tidegate.connectors.sending import ConnectedSink, Refusals, StalledError
from tidegate.connectors.settings import seconds
from tidegate.connectors.tcp import TcpOutput

_RESET = struct.pack("ii", 1, 0)


class _Link:
    def __init__(self, settings: TcpOutput) -> None:
        self._timeout = seconds(settings.timeout)
        self._socket = socket.create_connection(settings.address.hosts[0], self._timeout)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        keep_alive(self._socket)
        self._unsent = memoryview(b"")

    def write(self, data: bytes, refused: Refusals) -> Refusals:
        def flush() -> Refusals:
            self._socket.settimeout(self._timeout)
            while self._unsent:
                try:
                    self._unsent = self._unsent[self._socket.send(self._unsent) :]
                except TimeoutError:
                    raise StalledError("the other side has stopped reading", flush) from None
            return refused

        self._unsent = memoryview(data)
        return flush()

    def tend(self) -> None:
        """Replies are read only so as to notice that the other side has gone."""
        self._socket.settimeout(0)
        with suppress(BlockingIOError):
            if not self._socket.recv(1 << 20):
                raise ConnectionError("the other side hung up")

    def close(self) -> None:
        """After an orderly end, half a line would pass for a whole one."""
        if self._unsent:
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _RESET)
        self._socket.close()


class TcpSink(ConnectedSink[_Link]):
    def __init__(self, settings: TcpOutput, site: Site) -> None:
        super().__init__(site, settings.address.place)
        self._settings = settings

    def _connect(self) -> _Link:
        return _Link(self._settings)

    def _publish(self, link: _Link, parcel: Parcel) -> Refusals:
        refused = {
            row: "it holds a line break, so it would be read as two messages"
            for row, payload in enumerate(parcel.payloads)
            if b"\n" in payload or b"\r" in payload
        }
        lines = (payload for row, payload in enumerate(parcel.payloads) if row not in refused)
        return link.write(b"\n".join([*lines, b""]), refused)
