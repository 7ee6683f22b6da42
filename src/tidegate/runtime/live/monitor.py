"""What a live run shows to those who watch it: metrics, its health, and systemd's watchdog."""

from __future__ import annotations

import json
import os
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, field
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import TYPE_CHECKING, Any

from tidegate.diagnostics import mistake, run_error
from tidegate.frozen import frozen
from tidegate.runtime.live.status import Health
from tidegate.runtime.report import Report

if TYPE_CHECKING:
    from tidegate.runtime.live.run import LiveRun

STUCK_AFTER = 60.0
"""The seconds without a turn of the loop after which a run is not healthy."""
_LOOKING = 0.25


@frozen
class Sight:
    """A run as it stood after one turn."""

    health: Health = field(default_factory=Health)
    report: Report = field(default_factory=Report)
    taken: float = field(default_factory=time.monotonic)

    @property
    def problems(self) -> Iterator[str]:
        health = self.health
        if not health.running:
            yield "it is starting"
        if (age := time.monotonic() - self.taken) > STUCK_AFTER:
            yield f"it has been busy with one round for {age:.0f} s"
        yield from filter(None, [health.trouble, health.history_error])
        for each in health.inputs:
            if not each.connected:
                yield f"{each.name}: {each.error or 'not connected'}"
        yield from (f"{each.name}: {each.error}" for each in health.outputs if each.error)


class Monitor:
    """`update` runs on the loop's thread, and `current` on the server's."""

    def __init__(self, address: str | None) -> None:
        self.sight = Sight()
        self._run: LiveRun | None = None
        self._server = None if address is None else _Server(_place(address), self)
        self._due = 0.0

    def update(self, run: LiveRun) -> None:
        if (now := time.monotonic()) >= self._due:
            self._due, self._run = now + _LOOKING, run
            health = run.health()
            if self._server:
                self.sight = Sight(health, run.report)
            _tell_systemd("WATCHDOG=1\nREADY=1" if health.running else "WATCHDOG=1")

    def current(self) -> Sight:
        """A loop that waits for a full disk takes no turn, yet has something to say."""
        sight, run = self.sight, self._run
        return Sight(run.health(), sight.report, sight.taken) if run else sight

    def close(self) -> None:
        if self._server:
            self._server.shutdown()
            self._server.server_close()


class _Server(ThreadingHTTPServer):
    def __init__(self, place: tuple[str, int], monitor: Monitor) -> None:
        self.monitor = monitor
        self.address_family = socket.AF_INET6 if ":" in place[0] else socket.AF_INET
        try:
            super().__init__(place, _Handler)
        except OSError as error:
            message = f"cannot serve metrics on {place[0]}:{place[1]}: {error.strerror}"
            raise run_error("io-error", message) from None
        threading.Thread(target=self.serve_forever, name="monitor", daemon=True).start()

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A client may hang up at any moment."""


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = 10

    def do_GET(self) -> None:
        sight = self.server.monitor.current()
        match self.path.partition("?")[0]:
            case "/metrics":
                from tidegate.runtime.live.metrics import CONTENT_TYPE, exposition

                self._reply(HTTPStatus.OK, CONTENT_TYPE, exposition(sight))
            case "/health":
                problems = list(sight.problems)
                body = {"healthy": not problems, "problems": problems, **asdict(sight.health)}
                status = HTTPStatus.SERVICE_UNAVAILABLE if problems else HTTPStatus.OK
                self._reply(status, "application/json", json.dumps(body).encode())
            case _:
                self._reply(HTTPStatus.NOT_FOUND, "text/plain", b"try /metrics or /health\n")

    def log_message(self, *_: Any) -> None:
        """Scrapes are not news."""

    def _reply(self, status: HTTPStatus, content_type: str, body: bytes) -> None:
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def _place(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    if not (port.isdecimal() and 0 < int(port) < 2**16):
        hint = "write a port, as in --monitor 9464, or an address, as in --monitor 0.0.0.0:9464"
        raise mistake("bad-option", f"`{address}` is not a port", hint=hint)
    return host.strip("[]") or "127.0.0.1", int(port)


def _tell_systemd(state: str) -> None:
    if path := os.environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notice:
            place = "\0" + path[1:] if path.startswith("@") else path
            notice.sendto(state.encode(), socket.MSG_DONTWAIT, place)
