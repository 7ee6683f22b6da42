"""How each input and output is doing: the `status` stream, the log, and a snapshot for others."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import field, replace

import polars as pl

from tidegate.catalog.built_in import STATUS, STATUS_SCHEMA
from tidegate.engines.embedded import NO_WATERMARK
from tidegate.frozen import frozen
from tidegate.plan.polars_types import polars_schema
from tidegate.plan.windows import SECOND
from tidegate.project.settings.secrets import Secrets
from tidegate.runtime.dispatch import OutputHealth
from tidegate.runtime.live.core import Core
from tidegate.runtime.live.inlet import Connection
from tidegate.runtime.report import Counts
from tidegate.storage.entries import Rows

log = logging.getLogger("tidegate")

PERIOD = 10 * SECOND
"""How often a program that reads `status` is told of everything, changed or not."""
_SIMULATED_PERIOD = 60 * SECOND


@frozen
class InputHealth:
    name: str
    connected: bool
    lag: float | None
    """The seconds by which its time is behind the clock. None before its first row."""
    error: str | None
    counts: Counts


@frozen
class Health:
    inputs: Sequence[InputHealth] = ()
    outputs: Sequence[OutputHealth] = ()
    missing: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For a table, the first keys that found no row in it."""
    position: int = 0
    """How far the journal has come."""
    trouble: str | None = None
    """Why no input is being acknowledged, if none is."""
    history_error: str | None = None
    running: bool = False


class Status:
    def __init__(self, core: Core, secrets: Secrets, now: int, *, real: bool) -> None:
        self.core, self._secrets = core, secrets
        self._period = PERIOD if real else _SIMULATED_PERIOD
        self._connections = {
            feed: Connection(feed, connected=False)
            for feed, gate in core.gates.items()
            if gate.binding.source.live
        }
        self._outputs: dict[tuple[str, str], tuple[bool, str | None]] = {}
        self.missing: dict[str, list[str]] = {}
        self._rows: list[tuple[object, ...]] = []
        is_read = STATUS in core.wiring.queried or (real and STATUS in core.wiring.copies.values())
        self.next_due = now + self._period if is_read else None

    def inputs(self, ticked: int, now: int) -> list[InputHealth]:
        """`ticked` is the last instant that the core was told of."""
        return [self._input(each, ticked, now) for each in self._connections.values()]

    def note_connections(self, connections: Iterable[Connection], now: int) -> None:
        for connection in connections:
            error = connection.error and self._secrets.hidden(connection.error)
            if (changed := replace(connection, error=error)) != self._connections[connection.feed]:
                self._connections[connection.feed] = changed
                log_connection(changed.feed, changed.connected, error)
                self._add_input(self._input(changed, now, now), now)

    def note_trouble(self, reason: str | None, now: int) -> None:
        """Say why every input has stopped, or with None that they go on."""
        for each in self.inputs(now, now):
            self._add_input(replace(each, error=reason or each.error), now)

    def note_outputs(self, outputs: Sequence[OutputHealth], ticked: int, now: int) -> None:
        periodic = self.next_due is not None and now >= self.next_due
        if periodic:
            self.next_due = now + self._period
            for each in self.inputs(ticked, now):
                self._add_input(each, now)
        for output in outputs:
            state = (output.connected, output.error)
            before = self._outputs.get((output.kind, output.name))
            self._outputs[output.kind, output.name] = state
            if state != before and (before or output.error):
                log_connection(output.name, *state)
            if periodic or state != before:
                values = (output.connected, output.lag, output.error, output.kind, output.waiting)
                self._rows.append((now, output.name, *values))

    def note_tables(self, now: int) -> None:
        for table, keys in self.core.engine.missing_keys().items():
            if keys != self.missing.get(table, []):
                self.missing = self.missing | {table: keys}
                error = f"no row for {', '.join(keys)}" if keys else None
                if error:
                    log.warning("%s: %s", table, error)
                self._rows.append((now, table, True, None, error, "table", 0))

    def take(self) -> Rows | None:
        if not self._rows:
            return None
        rows, self._rows = self._rows, []
        return Rows(STATUS, pl.DataFrame(rows, polars_schema(STATUS_SCHEMA), orient="row"))

    def _add_input(self, health: InputHealth, now: int) -> None:
        self._rows.append(
            (now, health.name, health.connected, health.lag, health.error, "input", 0)
        )

    def _input(self, connection: Connection, ticked: int, now: int) -> InputHealth:
        gate = self.core.gates[connection.feed]
        watermark = self.core.engine.timelines[gate.binding.stream].watermark
        behind = (ticked if connection.connected else now) - watermark - (gate.binding.delay or 0)
        lag = None if watermark == NO_WATERMARK else round(max(behind, 0) / SECOND, 3)
        counts = replace(gate.counts)
        return InputHealth(connection.feed, connection.connected, lag, connection.error, counts)


def log_connection(name: str, connected: bool, error: str | None) -> None:
    if error:
        log.warning("%s: %s%s", name, "" if connected else "not connected: ", error)
    elif connected:
        log.info("%s: connected", name)
