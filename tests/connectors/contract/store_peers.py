"""InfluxDB, what writes as Telegraf does, and tables that are polled."""

import base64
import json
import sqlite3
import uuid
from contextlib import closing, contextmanager
from typing import ClassVar

import httpx
import pytest

from tests.connectors.contract.other_peers import Postgresql
from tests.connectors.contract.peers import Peer
from tests.servers.process import LOOPBACK, free_port
from tests.servers.relay import Relay


class InfluxDb(Peer):
    directions: ClassVar = ("output",)
    marks = (pytest.mark.xdist_group("influxdb"),)
    carries_ids = False

    def __init__(self, fixture):
        self.server, self.database = fixture("influxdb"), uuid.uuid4().hex
        relay = fixture("cleanup").enter_context(Relay(self.server.port))
        self.outage = relay.outage
        self.output = {"url": self.server.url(self.database, relay.port)}

    def received(self):
        return [(r["n"], None) for r in self.server.query("SELECT n FROM results", self.database)]


class Telegraf(Peer):
    """A message travels as a field of a point."""

    directions: ClassVar = ("input",)
    holds_messages = is_dialled = False

    def __init__(self, fixture):
        self._place = f"{LOOPBACK}:{free_port()}"
        self.input = {"url": f"influxdb://{self._place}"}

    def publish(self, payloads):
        body = b"".join(b'm body="%b"\n' % base64.b64encode(each) for each in payloads)
        answer = httpx.post(f"http://{self._place}/write?db=d", content=body, trust_env=False)
        assert answer.status_code == 204

    def as_published(self, payloads):
        return [base64.b64decode(each.split(b'"')[1]) for each in payloads]


class PolledTable(Peer):
    """Seven rows share each value, and it goes by what they hold."""

    directions: ClassVar = ("input",)
    polling: ClassVar = {"table": "log", "rising": "batch", "poll": "20 ms", "settle": "50 ms"}
    _count = 0

    def publish(self, payloads):
        first, self._count = self._count, self._count + len(payloads)
        self.insert([(n // 7, n, payload) for n, payload in enumerate(payloads, first)])

    def as_published(self, payloads):
        return [base64.b64decode(json.loads(each)["body"]) for each in payloads]


class PolledSqlite(PolledTable):
    def __init__(self, fixture):
        self._path = fixture("tmp_path") / "log.db"
        self.input = self.polling | {"url": f"sqlite:///{self._path}"}
        with closing(sqlite3.connect(self._path)) as connection:
            connection.execute("CREATE TABLE log (batch INT, n INT, body BLOB)")

    def insert(self, rows):
        with closing(sqlite3.connect(self._path, 30)) as connection, connection:
            connection.executemany("INSERT INTO log VALUES (?, ?, ?)", rows)

    @contextmanager
    def outage(self):
        usual, self._path = self._path, self._path.rename(self._path.with_name("away.db"))
        yield
        self._path = self._path.rename(usual)


class PolledPostgresql(PolledTable):
    marks = Postgresql.marks

    def __init__(self, fixture):
        server = Postgresql(fixture)
        self._connection, self.outage = server.connection, server.outage
        self.input = self.polling | server.output
        self._connection.execute("CREATE TABLE log (batch INT, n INT PRIMARY KEY, body BYTEA)")

    def insert(self, rows):
        with self._connection.transaction():
            self._connection.cursor().executemany("INSERT INTO log VALUES (%s, %s, %s)", rows)


PEERS = (InfluxDb, Telegraf, PolledSqlite, PolledPostgresql)
