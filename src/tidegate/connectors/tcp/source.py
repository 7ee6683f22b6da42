"""Reads lines from any number of senders, however packets divide them."""

import selectors
import socket
from contextlib import ExitStack, closing
from dataclasses import dataclass, field

from tidegate.connectors.listening import keep_alive, listen
from tidegate.connectors.live import Site
from tidegate.connectors.messages import Messages
from tidegate.connectors.receiving import ReconnectingSource
from tidegate.connectors.tcp import TcpInput
from tidegate.formats.limits import MAX_RECORD_BYTES

MAX_SENDERS = 512
MAX_UNFINISHED_BYTES = 4 * MAX_RECORD_BYTES
_READ_BYTES = 1 << 18
_WAIT = 0.1
_DIALLING_TIME = 5.0


@dataclass
class _Sender:
    name: str
    unfinished: bytearray = field(default_factory=bytearray)
    skipping: bool = False
    """Whether it is in a line that was given up as too long."""
    header: bytes | None = None

    def lines(self, data: bytes) -> list[bytes]:
        """Devices behind a serial gateway often end a line in a carriage return alone."""
        *lines, rest = data.replace(b"\r", b"\n").split(b"\n")
        if lines:
            lines[0] = b"" if self.skipping else bytes(self.unfinished) + lines[0]
            self.unfinished, self.skipping = bytearray(), False
        if not self.skipping:
            self.unfinished += rest
        if len(self.unfinished) > MAX_RECORD_BYTES:
            lines.append(bytes(self.unfinished))
            self.unfinished, self.skipping = bytearray(), True
        return list(filter(bytes.strip, lines))


class TcpSource(ReconnectingSource):
    def __init__(self, settings: TcpInput, site: Site) -> None:
        super().__init__(site, settings.address.place)
        self._settings = settings
        self._senders: dict[socket.socket, _Sender] = {}

    def _receive(self) -> None:
        place = self._settings.address.hosts[0]
        with selectors.DefaultSelector() as self._selector, ExitStack() as open_:
            open_.callback(self._drop_all)
            if self._settings.connect:
                self._add(socket.create_connection(place, _DIALLING_TIME), self._place)
            else:
                listener = open_.enter_context(closing(listen(*place)))
                listener.setblocking(False)
                self._selector.register(listener, selectors.EVENT_READ)
            self._inlet.connected()
            while not self._closing.is_set():
                if self._inlet.has_room(_WAIT):
                    self._serve()
                if self._settings.connect and not self._senders:
                    raise ConnectionError("the other side hung up")

    def _serve(self) -> None:
        for key, _ in self._selector.select(_WAIT):
            connection = key.fileobj
            assert isinstance(connection, socket.socket)
            if key.data is None:
                self._accept(connection)
            elif connection in self._senders:
                self._read(connection, key.data)

    def _accept(self, listener: socket.socket) -> None:
        try:
            connection, (host, *_) = listener.accept()
        except (BlockingIOError, ConnectionError):
            return
        if len(self._senders) < MAX_SENDERS:
            self._add(connection, host)
        else:
            connection.close()

    def _add(self, connection: socket.socket, name: str) -> None:
        keep_alive(connection)
        self._senders[connection] = _Sender(name)
        self._selector.register(connection, selectors.EVENT_READ, self._senders[connection])

    def _read(self, connection: socket.socket, sender: _Sender) -> None:
        try:
            data = connection.recv(_READ_BYTES)
        except OSError:
            # What a broken connection left is half a line, which could pass for a smaller number.
            return self._drop(connection)
        lines = sender.lines(data or b"\n")
        if lines and self._settings.csv.header and sender.header is None:
            sender.header = lines.pop(0)
        if lines:
            self._inlet.put(Messages(lines, [sender.name] * len(lines), header=sender.header))
        if not data:
            self._drop(connection)
        elif len(sender.unfinished) > _READ_BYTES:
            held = sum(len(each.unfinished) for each in self._senders.values())
            if held > MAX_UNFINISHED_BYTES:
                self._drop(connection)
        return None

    def _drop(self, connection: socket.socket) -> None:
        self._selector.unregister(connection)
        del self._senders[connection]
        connection.close()

    def _drop_all(self) -> None:
        for connection in list(self._senders):
            self._drop(connection)
