"""Puts the test's own servers in the place of those that a page names, and keeps it from others."""

import re
import socket
from functools import cached_property

from tests.servers.mosquitto import Mosquitto
from tests.servers.process import LOOPBACK, free_port
from tests.servers.web import WebServer

_SETTINGS = (".toml", ".sql", ".json")


class Addresses:
    def __init__(self, request):
        self._fixture = request.getfixturevalue
        self._ours, self._moved, self.strangers = set(), {}, []
        self._look_up = socket.getaddrinfo
        self._fixture("monkeypatch").setattr(socket, "getaddrinfo", self._only_ours)

    def _only_ours(self, host, port, *more, **options):
        if host not in (LOOPBACK, "localhost") or int(port or 0) not in {0, *self._ours}:
            self.strangers.append(f"{host}:{port}")
            raise socket.gaierror("this is no server of the test's")
        return self._look_up(host, port, *more, **options)

    @cached_property
    def broker(self) -> Mosquitto:
        started = self._fixture("start_mosquitto")("log_type subscribe")
        self._ours.add(started.port)
        return started

    @cached_property
    def _web(self):
        started = self._fixture("cleanup").enter_context(WebServer())
        self._ours.add(started.port)
        return started

    def port_for(self, usual):
        """Return a free port for a command to listen on."""
        self._ours.add(self._moved.setdefault(usual, free_port()))
        return self._moved[usual]

    def moved(self, text):
        places = {
            r"mqtt://localhost/": lambda _: self.broker.url(""),
            r"^mosquitto_[ps]ub": lambda found: f"{found[0]} -h {LOOPBACK} -p {self.broker.port}",
            r"localhost:9092": lambda _: self._fixture("kafka").address,
            r"ntfys?://[\w.-]+": lambda _: f"json://{LOOPBACK}:{self._web.port}",
            r"(?<=127\.0\.0\.1:)8433|(?<=--monitor )9464": lambda at: str(self.port_for(at[0])),
        }
        for pattern, place in places.items():
            text = re.sub(pattern, place, text, flags=re.MULTILINE)
        return text

    def move_files(self, project):
        for path in [project, *project.rglob("*")]:
            if path.suffix in _SETTINGS and ".tidegate" not in path.parts:
                text = path.read_text()
                if (moved := self.moved(text)) != text:
                    path.write_text(moved)
