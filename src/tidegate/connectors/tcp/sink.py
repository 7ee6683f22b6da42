"""Writes each row as one line."""

import select
import socket

from tidegate.connectors.live import Site
from tidegate.connectors.messages import Parcel
from tidegate.connectors.sending import ConnectedSink
from tidegate.connectors.settings import seconds
from tidegate.connectors.tcp import TcpOutput


class _Link:
    def __init__(self, settings: TcpOutput) -> None:
        self.socket = socket.create_connection(settings.address.hosts[0], seconds(settings.timeout))
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def tend(self) -> None:
        """Replies are read only so as to notice that the other side has gone."""
        if select.select([self.socket], [], [], 0)[0] and not self.socket.recv(1 << 20):
            raise ConnectionError("the other side hung up")

    def close(self) -> None:
        self.socket.close()


class TcpSink(ConnectedSink[_Link]):
    def __init__(self, settings: TcpOutput, site: Site) -> None:
        super().__init__(site, settings.address.place)
        self._settings = settings

    def _connect(self) -> _Link:
        return _Link(self._settings)

    def _publish(self, link: _Link, parcel: Parcel) -> dict[int, str]:
        refused = {
            row: "it holds a line break, so it would be read as two messages"
            for row, payload in enumerate(parcel.payloads)
            if b"\n" in payload or b"\r" in payload
        }
        lines = (payload for row, payload in enumerate(parcel.payloads) if row not in refused)
        link.socket.sendall(b"\n".join([*lines, b""]))
        return refused
