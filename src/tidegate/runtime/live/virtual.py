"""A live run on a clock that the caller moves, with no threads and no state folder."""

import json
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Self

import polars as pl

from tidegate.catalog.built_in import ACKNOWLEDGEMENTS, BUILT_IN_STREAMS
from tidegate.catalog.catalog import unknown_stream
from tidegate.columnar.frames import stacked
from tidegate.connectors.messages import Messages
from tidegate.diagnostics import mistake
from tidegate.engines.embedded.exchange import Answer
from tidegate.plan.datetimes import to_datetime
from tidegate.plan.names import spelling
from tidegate.plan.polars_types import no_rows, polars_schema
from tidegate.plan.windows import DAY
from tidegate.project.inputs.memory import InMemory
from tidegate.project.inputs.sources import InputSource
from tidegate.project.program import Binding, Program
from tidegate.project.settings.layers import Layer
from tidegate.project.settings.secrets import Secrets
from tidegate.runtime.clock import VirtualClock
from tidegate.runtime.dispatch import Dispatch, witnessed_streams
from tidegate.runtime.live.commit import Committer
from tidegate.runtime.live.core import Core
from tidegate.runtime.live.files import Files, Reading
from tidegate.runtime.live.inlet import Haul, Inlet, Port
from tidegate.runtime.live.loop import Loop
from tidegate.runtime.released import Released
from tidegate.runtime.report import Report
from tidegate.runtime.services.live import LiveCalls
from tidegate.storage.entries import Rows

MAX_LEAP_YEARS = 100
START = 1_704_067_200_000_000
"""The first instant of 2024."""


class VirtualRun:
    """No sink is written, and every action succeeds without reaching its binding."""

    def __init__(
        self,
        program: Program,
        *,
        start: int = START,
        watch: Collection[str] | None = None,
        tables: Mapping[str, object] | None = None,
        connected: bool = True,
        stubs: Answer | None = None,
    ) -> None:
        """`watch` names the streams to keep, and `tables` gives rows in the place of files.

        Without `stubs`, calls reach their services, and take none of the clock's time.
        """
        self._secrets, self._clock, self._inlet = Secrets(), VirtualClock(start), Inlet()
        self._program = program
        for name, rows in (tables or {}).items():
            given = self._given(self._binding(name), rows)
            others = (each for each in self._program.bindings if each.stream != given.stream)
            self._program = replace(self._program, bindings=(*others, given))
        catalog = program.catalog
        outputs = program.results
        known = {**catalog.streams, **catalog.decisions, **outputs}
        names = {
            name.casefold(): name
            for name in (*(known if watch is None else watch), *BUILT_IN_STREAMS)
        }
        self._nodes = {
            found if (found := spelling(name, known)) else name: known[found]
            if found
            else catalog.stream(name)
            for name in names.values()
        }
        self._rows: defaultdict[str, list[pl.DataFrame]] = defaultdict(list)
        core = self._core()
        dispatch = Dispatch(
            self._program,
            (),
            clock=self._clock,
            secrets=self._secrets,
            pretend=True,
            threads=False,
        )
        self._committer = committer = Committer(core, dispatch, watch=self._keep)
        dispatch.start()
        committer.deploy(start)
        for contents in Files(core, program.zone, self._secrets, self._clock).rounds():
            committer.commit(contents, start)
        self._calls = LiveCalls(core, self._secrets, stubs=stubs)
        self._loop = Loop(committer, self._clock, self._secrets, real=False, calls=self._calls)
        live = (each for each in self._program.bindings if each.source.live)
        self._ports = {each.feed: Port(self._inlet, each.stream, each.feed) for each in live}
        for port in self._ports.values() if connected else ():
            port.connected()
        self._turn()

    @property
    def now(self) -> int:
        return self._clock.now()

    @property
    def report(self) -> Report:
        return self._committer.report({})

    def send(
        self,
        stream: str,
        *payloads: bytes | str | Mapping[str, object],
        route: str | None = None,
        partition: str = "",
        retained: bool = False,
    ) -> None:
        """Have messages arrive now. A mapping is sent as JSON."""
        routes = None if route is None else [route] * len(payloads)
        encoded = [_encoded(payload) for payload in payloads]
        self._port(stream).put(Messages(encoded, routes, partition=partition, retained=retained))
        self._turn()

    def give(self, stream: str, rows: object) -> None:
        """Give an input rows, a table its new content, or `acknowledgements`."""
        if stream == ACKNOWLEDGEMENTS and stream not in self._program.catalog.inputs:
            schema = BUILT_IN_STREAMS[stream].schema
            frame = pl.DataFrame(self._timed(rows, "time"), polars_schema(schema))  # type: ignore[arg-type]
            self._inlet.note(Rows(stream, frame))
        else:
            binding = self._binding(stream)
            given = self._given(binding, self._timed(rows, binding.time_column))
            reading = Reading(given, self._program.zone, self._secrets, self._clock)
            frame = reading.whole()
            self._inlet.haul.contents += [*reading.left_out(), Rows(binding.stream, frame)]
        self._turn()

    def advance(self, microseconds: int) -> None:
        self.move_to(self.now + microseconds)

    def move_to(self, instant: int) -> None:
        """Stop on the way wherever something is due."""
        if instant - self.now > MAX_LEAP_YEARS * 366 * DAY:
            message = f"this moves the clock too far at once; the limit is {MAX_LEAP_YEARS} years"
            raise mistake("limit", message, hint="check the year, or set the case's `start`")
        while self.now < instant:
            self._clock.move_to(min(max(self._loop.due(), self.now + 1), instant))
            self._turn()

    def connect(self, stream: str, partitions: Collection[str] = ("",)) -> None:
        self._port(stream).connected(partitions)
        self._turn()

    def disconnect(self, stream: str, error: str = "the connection was lost") -> None:
        self._port(stream).disconnected(error)
        self._turn()

    def backlog(self, stream: str, partition: str, waiting: bool) -> None:
        self._port(stream).backlog(partition, waiting)
        self._turn()

    def take(self, name: str) -> pl.DataFrame:
        """Return the rows that a stream has given since it was last taken."""
        if (found := spelling(name, self._nodes)) is None:
            raise unknown_stream(name, self._nodes, None)
        rows = stacked(self._rows.pop(found, ()))
        return no_rows(self._nodes[found].schema) if rows is None else rows

    def restart(self) -> None:
        """Go on with a new core that knows only what a checkpoint would hold."""
        core = self._core()
        core.restore(self._committer.core.snapshot())
        self._committer.core = self._loop.status.core = core
        self._loop.turn(Haul(), final=True)

    def close(self) -> None:
        self._committer.dispatch.close()
        self._calls.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _turn(self) -> None:
        self._loop.turn(self._inlet.take())
        while self._loop.owes:
            self._loop.turn(Haul())

    def _core(self) -> Core:
        witnessed = witnessed_streams(self._program)
        return Core(self._program, self._nodes, witnessed=witnessed, secrets=self._secrets)

    def _keep(self, released: Released) -> None:
        for name, rows in released.outputs.items():
            self._rows[name].append(rows)

    def _binding(self, name: str) -> Binding:
        """`name` is a stream's, or a feed's where a stream has several."""
        for binding in self._program.bindings:
            if name.casefold() in (binding.stream.casefold(), binding.feed.casefold()):
                return binding
        raise unknown_stream(name, self._program.catalog.inputs, None)

    def _port(self, name: str) -> Port:
        if (port := self._ports.get(self._binding(name).feed)) is None:
            raise mistake("not-live", f"`{name}` is not a live input, so it takes no messages")
        return port

    def _given(self, binding: Binding, rows: object) -> Binding:
        layers = (Layer({"url": InMemory(rows)}),)
        source = InputSource(binding.stream, layers, self._program.zone, self._secrets)
        schema = self._program.catalog.inputs[binding.stream].shape.schema
        return replace(binding, source=source, schema=schema, where=None, duplicate_key=None)

    def _timed(self, rows: object, time: str | None) -> object:
        """Give the clock's time to those of a list of rows that have none."""
        if time is None or not isinstance(rows, list):
            return rows
        now = to_datetime(self.now)
        return [row if spelling(time, row) else {time: now, **row} for row in rows]


def _encoded(payload: bytes | str | Mapping[str, object]) -> bytes:
    if isinstance(payload, Mapping):
        payload = json.dumps(payload, default=str)
    return payload if isinstance(payload, bytes) else payload.encode()
