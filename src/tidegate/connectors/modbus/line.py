"""A connection or a serial port, which all the bindings that name it take turns on."""

import logging
import os
import select
import socket
import termios
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import ClassVar

import serial  # type: ignore[import-untyped]
from pymodbus.framer.base import FramerBase, FramerRTU, FramerSocket

from tidegate.connectors.address import Address
from tidegate.connectors.modbus.settings import Modbus
from tidegate.connectors.settings import seconds

_EXCEPTIONS = {
    1: "illegal function",
    2: "illegal data address",
    3: "illegal data value",
    4: "device failure",
    5: "acknowledged, but not done yet",
    6: "busy",
    8: "memory parity error",
    10: "the gateway has no path to it",
    11: "it does not answer the gateway",
}
_PASSING = (5, 6, 10, 11)
_IS_EXCEPTION = 0x80
_CHARACTER_BITS, _LEAST_SILENCE = 11, 0.00175
_LONGEST_FRAME = 256

logging.getLogger("pymodbus").addHandler(logging.NullHandler())


class SilentError(Exception):
    """The line works, but a unit gives no answer for now."""


class RefusalError(Exception):
    """A unit has answered that it will not do this."""

    def __init__(self, code: int) -> None:
        super().__init__(_EXCEPTIONS.get(code, f"exception {code}"))


class Terms:
    """How one binding talks on its line."""

    def __init__(self, settings: Modbus) -> None:
        self.port, self.url, self.echo = settings.serial_port, settings.url, settings.echo
        self.is_rtu = bool(self.port) or settings.framing == "rtu"
        self.wiring = (settings.baud, 8, settings.parity[0].upper(), settings.stop_bits)
        self.framer: FramerBase = (FramerRTU if self.is_rtu else FramerSocket)(False, None)
        self.timeout = seconds(settings.timeout)
        self.character = _CHARACTER_BITS / settings.baud if self.port else 0
        """The seconds that one byte takes."""


class Line:
    """A serial port has one owner, and many devices take only one connection."""

    _lines: ClassVar[dict[str, "Line"]] = {}
    _registry: ClassVar = threading.Lock()

    def __init__(self, key: str) -> None:
        self._key, self._users = key, 0
        self._queue, self._turn = threading.Lock(), threading.Lock()
        self._stream: socket.socket | serial.Serial | None = None
        self._wiring: object = None
        self._watch = select.poll()
        self._transaction, self._last_heard = 0, 0.0
        self._may_answer_late: dict[int, float] = {}

    @classmethod
    def join(cls, settings: Modbus) -> "Line":
        key = os.path.realpath(settings.serial_port) if settings.serial_port else settings.place
        with cls._registry:
            line = cls._lines.setdefault(key, cls(key))
            line._users += 1
        return line

    def leave(self) -> None:
        with self._registry:
            self._users -= 1
            if self._users:
                return
            del self._lines[self._key]
        with self._turn:
            self._hang_up()

    @contextmanager
    def turn(self, unit: int) -> Iterator[None]:
        """Hold the line for some requests. One who waits goes before one who asks again.

        In RTU nothing ties an answer to its request, so a late one is given time to pass.
        """
        if (wait := self._may_answer_late.get(unit, 0) - time.monotonic()) > 0:
            time.sleep(wait)
        with self._queue:
            self._turn.acquire()
        try:
            yield
        finally:
            self._turn.release()

    def ask(self, terms: Terms, request: bytes) -> bytes:
        """Return the answer after its unit and its function, with which the request starts."""
        try:
            answer = self._exchange(terms, request)
        except OSError:
            self._hang_up()
            raise
        if answer is None:
            if terms.is_rtu:
                self._may_answer_late[request[0]] = time.monotonic() + terms.timeout
            if not terms.port:
                self._hang_up()
            raise SilentError(f"no answer in {terms.timeout:g} s")
        if answer[1] & _IS_EXCEPTION:
            code = int.from_bytes(answer[2:3])
            raise SilentError(_EXCEPTIONS[code]) if code in _PASSING else RefusalError(code)
        return answer[2:]

    def _exchange(self, terms: Terms, request: bytes) -> bytes | None:
        stream, framer = self._quiet_stream(terms), terms.framer
        self._transaction = framer.next_transaction_id(self._transaction)
        frame = framer.intern_encode(request, self._transaction)
        os.write(stream, frame)
        deadline = time.monotonic() + terms.timeout + len(frame) * terms.character
        latest = deadline + _LONGEST_FRAME * terms.character
        heard, echo = b"", len(frame) if terms.echo else 0
        while data := self._read(stream, min(deadline, latest) - time.monotonic()):
            self._last_heard = time.monotonic()
            heard, echo = heard + data[echo:], max(echo - len(data), 0)
            deadline += len(data) * terms.character
            while heard and (found := framer.intern_decode(heard))[0]:
                used, unit, transaction, answer = found
                heard = heard[used:]
                is_ours = transaction == self._transaction and (
                    unit == request[0] or not terms.is_rtu
                )
                if is_ours and len(answer) > 1 and answer[1] & ~_IS_EXCEPTION == request[1]:
                    return answer
            if self._last_heard > latest:
                break
        return None

    def _quiet_stream(self, terms: Terms) -> int:
        """Drop what came unasked. A device may have hung up on a connection that was idle."""
        if terms.port:
            silence = max(3.5 * terms.character, _LEAST_SILENCE)
            time.sleep(max(self._last_heard + silence - time.monotonic(), 0))
            if terms.wiring != self._wiring:
                self._hang_up()
        try:
            if self._stream:
                self._read(self._stream.fileno(), 0)
        except OSError:
            self._hang_up()
        if self._stream is None:
            self._stream, self._wiring = _opened(terms), terms.wiring
            self._watch.register(self._stream, select.POLLIN)
        return self._stream.fileno()

    def _hang_up(self) -> None:
        stream, self._stream = self._stream, None
        if stream:
            self._watch.unregister(stream)
            stream.close()

    def _read(self, stream: int, wait: float) -> bytes:
        if not self._watch.poll(max(wait, 0) * 1000):
            return b""
        if data := os.read(stream, 4096):
            return data
        raise ConnectionError("the other side has hung up")


def _opened(terms: Terms) -> socket.socket | serial.Serial:
    if not terms.port:
        stream = socket.create_connection(Address.parse(terms.url).hosts[0], terms.timeout)
        stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return stream
    try:
        return serial.Serial(terms.port, *terms.wiring, exclusive=True)
    except (termios.error, ValueError):
        raise OSError("it does not take this `baud`, `parity` and `stop_bits`") from None
