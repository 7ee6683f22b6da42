"""Modbus units that libmodbus answers for, on TCP or on a pseudo-terminal.

It runs on threads of the test, which can so reach each unit's memory.
"""

import ctypes
import os
import select
import socket
import threading
import tty
from contextlib import ExitStack, suppress
from ctypes import POINTER, c_int, c_uint8, c_uint16, c_void_p
from ctypes.util import find_library
from functools import cache

from tests.servers.process import LOOPBACK, absent, free_port

SIZE = 4000
"""How many addresses each table has."""


class _Mapping(ctypes.Structure):
    _fields_ = (
        ("extents", c_int * 8),
        ("coil", POINTER(c_uint8)),
        ("discrete", POINTER(c_uint8)),
        ("input", POINTER(c_uint16)),
        ("holding", POINTER(c_uint16)),
    )


@cache
def _library():
    library = ctypes.CDLL(find_library("modbus") or absent("libmodbus"))
    library.modbus_new_tcp.restype = library.modbus_new_rtu.restype = c_void_p
    return library


class Unit:
    def __init__(self):
        self.coil, self.discrete = (c_uint8 * SIZE)(), (c_uint8 * SIZE)()
        self.input, self.holding = (c_uint16 * SIZE)(), (c_uint16 * SIZE)()
        extents = (c_int * 8)(*[SIZE, 0] * 4)
        self.mapping = _Mapping(extents, self.coil, self.discrete, self.input, self.holding)


class ModbusServer:
    def __init__(self, folder, line="tcp"):
        """`line` is `tcp`, `serial`, or `gateway` for RTU over TCP."""
        self.port, self._path, self._line = free_port(), folder / "tty", line
        self._units, self._threads, self._running = {}, [], None
        self.requests = []
        """For each: its unit, its function, its address, and the count or value after that."""
        self.silent, self.connections, self.echoes = set(), 0, False
        self.on_request = lambda unit, function: None
        self.settings = {
            "tcp": {"url": self.url},
            "gateway": {"url": self.url, "framing": "rtu"},
            "serial": {"url": self.url, "parity": "none", "baud": 115_200},
        }[line]

    @property
    def url(self):
        return f"modbus://{self._path if self._line == 'serial' else f'{LOOPBACK}:{self.port}'}"

    def unit(self, number):
        return self._units.get(number) or self._units.setdefault(number, Unit())

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        _library()
        running = self._running = ExitStack()
        self._stopping, self._button = map(running.enter_context, socket.socketpair())
        if self._line != "serial":
            self._spawn(
                self._accept, running.enter_context(socket.create_server((LOOPBACK, self.port)))
            )
            return
        ours, theirs = os.openpty()
        tty.setraw(theirs)
        self._path.symlink_to(os.ttyname(theirs))
        for end in (ours, theirs):
            running.callback(os.close, end)
        running.callback(self._path.unlink)
        self._spawn(self._serve, ours)

    def stop(self):
        running, self._running = self._running, None
        if running:
            self._button.send(b"!")
            while self._threads:
                self._threads.pop(0).join()
            running.close()

    def _spawn(self, work, *arguments):
        thread = threading.Thread(target=work, args=arguments, daemon=True)
        thread.start()
        self._threads.append(thread)

    def _has_input(self, stream):
        return self._stopping not in select.select([stream, self._stopping], [], [])[0]

    def _accept(self, listener):
        while self._has_input(listener):
            self.connections += 1
            self._spawn(self._serve_client, listener.accept()[0])

    def _serve_client(self, client):
        with client, suppress(ConnectionError):
            self._serve(client.fileno())

    def _serve(self, stream):
        """A context of libmodbus is one unit, so each request is first looked at for its own."""
        library, request = _library(), (c_uint8 * 260)()
        if self._line == "tcp":
            context, at = c_void_p(library.modbus_new_tcp(LOOPBACK.encode(), 0)), 6
        else:
            context, at = c_void_p(library.modbus_new_rtu(b"tty", 115_200, ord("N"), 8, 1)), 0
        inner, outer = socket.socketpair()
        with inner, outer:
            while self._has_input(stream) and (frame := os.read(stream, 260)):
                unit, function = frame[at : at + 2]
                words = (int.from_bytes(frame[at + n : at + n + 2]) for n in (2, 4))
                self.requests.append((unit, function, *words))
                if self.echoes:
                    os.write(stream, frame)
                if unit in self.silent:
                    continue
                outer.send(frame)
                library.modbus_set_slave(context, unit)
                library.modbus_set_socket(context, inner.fileno())
                length = library.modbus_receive(context, request)
                assert length == len(frame), f"libmodbus cannot read {frame.hex()}"
                self.on_request(unit, function)
                library.modbus_set_socket(context, stream)
                library.modbus_reply(
                    context, request, length, ctypes.byref(self.unit(unit).mapping)
                )
        library.modbus_free(context)
