"""Readings sent straight to `tidegate run`, over HTTP and TCP, with the journal on."""

import re
import socket
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from http import HTTPStatus
from http.client import HTTPConnection
from pathlib import Path

from benchmarks import tables
from benchmarks.process import Command, ProgramError
from benchmarks.programs import TIDEGATE
from benchmarks.runner import Runner
from benchmarks.throughput import LIMIT, PATIENCE, PROBE, Load, race, wait_until
from tests.servers.process import LOOPBACK, free_port

PASSING = 100
PROGRAM = """
CREATE STREAM readings (ts TIMESTAMP, n BIGINT, sensor STRING, value DOUBLE) WITH (url = '{url}');
SELECT n, sensor, value FROM readings WHERE value > {limit};
"""
_ANSWER = re.compile(rb'\{"n"[^{}]*\}')


@dataclass(frozen=True)
class Way:
    label: str
    scheme: str
    rows: int
    rows_at_once: int = 1
    senders: int = 1


WAYS = {
    "single": Way("HTTP, a row a post, one sender", "http", 600),
    "crowd": Way("HTTP, a row a post, 32 senders", "http", 6_000, senders=32),
    "bulk": Way("HTTP, 10,000 rows a post, one sender", "http", 1_000_000, 10_000),
    "tcp": Way("TCP, one sender", "tcp", 1_000_000, 10_000),
}


def run(runner: Runner) -> str:
    rows = []
    for case, way in WAYS.items():
        load = Load(min(runner.rows or way.rows, way.rows), PASSING)
        links = partial(_direct_link, way)
        for own in race(runner, case, load, links, {"tidegate": tidegate}, turns=1).values():
            rows.append([way.label, f"{load.count:,}", *own.cells()])
    return tables.table(["input", "rows", "rows a second", "for a CPU second", "peak MB"], rows)


class DirectLink:
    """Each sender of posts waits for an answer before its next. The program prints its results."""

    def __init__(self, way: Way, folder: Path) -> None:
        self.way, self.port, self._printed = way, free_port(), folder / "log.txt"
        self._bodies: list[bytes] = []

    def prepare(self, load: Load, process: int) -> None:
        size, lines = self.way.rows_at_once, load.payloads
        self._bodies = [
            b"\n".join([*lines[at : at + size], b""]) for at in range(0, len(lines), size)
        ]

        def is_sent() -> bool:
            with suppress(ConnectionRefusedError):
                self._send([PROBE + b"\n"])
                return True
            return False

        wait_until(is_sent, "an open port", 0.1)
        wait_until(self.answers, "the answer to a probe", 0.1)

    def carry(self, load: Load) -> None:
        senders, last = self.way.senders, b'{"n":%d,' % (load.count - 1)
        with ThreadPoolExecutor(senders) as pool:
            list(pool.map(self._send, (self._bodies[n::senders] for n in range(senders))))
        wait_until(lambda: last in self._printed.read_bytes(), "the last answer", 0.01)
        wait_until(lambda: len(self.answers()) > load.expected.height, "every answer", 0.01)

    def answers(self) -> list[bytes]:
        return _ANSWER.findall(self._printed.read_bytes())

    def _send(self, bodies: list[bytes]) -> None:
        if self.way.scheme == "tcp":
            with socket.create_connection((LOOPBACK, self.port), PATIENCE) as stream:
                stream.sendall(b"".join(bodies))
            return
        with closing(HTTPConnection(LOOPBACK, self.port, PATIENCE)) as connection:
            for body in bodies:
                connection.request("POST", "/", body)
                with connection.getresponse() as reply:
                    if (text := reply.read()) or reply.status != HTTPStatus.ACCEPTED:
                        raise ProgramError(f"a post was answered {reply.status}: {text!r}")


@contextmanager
def _direct_link(way: Way, folder: Path) -> Iterator[DirectLink]:
    yield DirectLink(way, folder)


def tidegate(link: DirectLink, folder: Path) -> Command:
    project, url = folder / "project", f"{link.way.scheme}://{LOOPBACK}:{link.port}"
    project.mkdir()
    (project / "main.sql").write_text(PROGRAM.format(url=url, limit=LIMIT))
    return [TIDEGATE, "run", project, "--format", "jsonl"]
