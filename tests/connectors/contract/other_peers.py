"""The other sides of the connectors that are not brokers."""

import json
import socket
import sqlite3
import uuid
from contextlib import closing, contextmanager
from typing import ClassVar

import httpx
import pytest

from tests.connectors.contract.peers import Peer
from tests.servers.process import LOOPBACK, free_port
from tests.servers.relay import Relay
from tests.servers.web import LineServer, WebServer


class HttpIngest(Peer):
    directions: ClassVar = ("input",)
    holds_messages = is_dialled = False

    def __init__(self, fixture):
        self.input = {"url": f"http://{LOOPBACK}:{free_port()}/in"}

    def publish(self, payloads):
        with httpx.Client(trust_env=False) as client:
            for payload in payloads:
                assert client.post(self.input["url"], content=payload).status_code == 202


class Webhook(Peer):
    directions: ClassVar = ("output",)

    def __init__(self, fixture):
        self._server = fixture("cleanup").enter_context(WebServer())
        relay = fixture("cleanup").enter_context(Relay(self._server.port))
        self.outage, self.output = relay.outage, {"url": f"http://{LOOPBACK}:{relay.port}/out"}

    def received(self):
        requests = list(self._server.requests)
        return [(json.loads(r.body)["n"], r.headers["Idempotency-Key"]) for r in requests]


class Notify(Webhook):
    marks = (pytest.mark.filterwarnings("ignore:'imghdr' is deprecated"),)
    carries_ids, many_rows = False, 30

    def __init__(self, fixture):
        super().__init__(fixture)
        url = self.output["url"].replace("http://", "notify:json://") + "?rto=1&cto=1"
        self.output = {"url": url, "body": "{n}"}

    def received(self):
        return [(int(json.loads(r.body)["message"]), None) for r in list(self._server.requests)]


class Tcp(Peer):
    carries_ids = holds_messages = is_dialled = False

    def __init__(self, fixture):
        self._cleanup = fixture("cleanup")
        self._port, self._server = free_port(), self._cleanup.enter_context(LineServer())
        self.input = {"url": f"tcp://{LOOPBACK}:{self._port}"}
        self.output = {"url": f"tcp://{LOOPBACK}:{self._server.port}"}

    @contextmanager
    def outage(self):
        """A relay would take the connection, and with it the lines."""
        earlier = self._server
        earlier.__exit__()
        yield
        self._server = self._cleanup.enter_context(LineServer(port=earlier.port))
        self._server.lines = earlier.lines

    def publish(self, payloads):
        with socket.create_connection((LOOPBACK, self._port)) as connection:
            connection.sendall(b"\n".join([*payloads, b""]))

    def received(self):
        return [(json.loads(line)["n"], None) for line in list(self._server.lines)]


class Follow(Peer):
    directions: ClassVar = ("input",)
    can_be_away = False

    def __init__(self, fixture):
        self.path = fixture("tmp_path") / "readings.jsonl"
        self.input = {"url": str(self.path), "follow": True}

    def publish(self, payloads):
        with self.path.open("ab") as file:
            file.write(b"\n".join([*payloads, b""]))


class Sqlite(Peer):
    directions: ClassVar = ("output",)
    carries_ids = False

    def __init__(self, fixture):
        self.path = fixture("tmp_path") / "results.db"
        self.output = {"url": f"sqlite:///{self.path}", "timeout": "1 s"}

    @contextmanager
    def outage(self):
        with closing(sqlite3.connect(self.path, isolation_level=None)) as other:
            other.execute("BEGIN EXCLUSIVE")
            yield

    def received(self):
        with closing(sqlite3.connect(self.path)) as reader:
            return reader.execute("SELECT n, NULL FROM results ORDER BY rowid").fetchall()


class Postgresql(Peer):
    directions: ClassVar = ("output",)
    marks = (pytest.mark.xdist_group("postgresql"),)
    carries_ids = False

    def __init__(self, fixture):
        import psycopg

        server, name = fixture("postgresql"), f"d{uuid.uuid4().hex}"
        with psycopg.connect(server.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        relay = fixture("cleanup").enter_context(Relay(server.port))
        self.connection = psycopg.connect(server.url(name), autocommit=True)
        fixture("cleanup").callback(self.connection.close)
        self.outage = relay.outage
        self.output = {"url": server.url(name).replace(f":{server.port}/", f":{relay.port}/")}

    def received(self):
        return self.connection.execute("SELECT n, NULL FROM results ORDER BY ctid").fetchall()


PEERS = (HttpIngest, Webhook, Notify, Tcp, Follow, Sqlite, Postgresql)
