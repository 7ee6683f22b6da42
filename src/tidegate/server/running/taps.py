"""What the server keeps of the rows that pass: the latest of each stream, and counts."""

import time
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from tidegate.catalog.built_in import ACTIONS, ALARMS
from tidegate.diagnostics import did_you_mean, mistake
from tidegate.plan.names import spelling
from tidegate.plan.types import Schema
from tidegate.project.program import Program
from tidegate.runtime.clock import WallClock
from tidegate.server.running.buffers import Folded, Recent
from tidegate.server.running.sightings import Sightings
from tidegate.server.running.watching import TAP, watchable

_RATE_SECONDS = 5
_SAVE_SECONDS = 30


@dataclass
class Tap:
    schema: Schema
    recent: Recent = field(default_factory=Recent)


class Taps:
    def __init__(self, folder: Path) -> None:
        self.streams: dict[str, Tap] = {}
        self.program: Program | None = None
        self._folder = folder
        self.sightings = Sightings(None)
        self.started = WallClock().now()
        self.firings = Folded(_totals)
        """How many rows of `alarms` and `actions` each `rule` and `device` has, by `status`."""
        self._counts: deque[tuple[float, dict[str, int]]] = deque(maxlen=_RATE_SECONDS + 1)
        self._saved = time.monotonic()

    @property
    def zone(self) -> str:
        return self.program.zone if self.program else "UTC"

    def begin(self, *, real: bool) -> None:
        """Forget the run before. Only one that is `real` has a past, and leaves one."""
        for tap in self.streams.values():
            tap.recent.clear()
        self.sightings = Sightings(self._folder / "seen" if real else None)
        self.started, self.firings = WallClock().now(), Folded(_totals)

    def expect(self, program: Program | None) -> None:
        """A stream that keeps its name keeps its count, and its subscribers."""
        streams = {}
        for name, node in watchable(program).items() if program else ():
            streams[name] = tap = self.streams.get(name) or Tap(node.schema)
            if tap.schema != node.schema:
                tap.recent.clear()
                tap.schema = node.schema
        self.streams, self.program = streams, program
        if program:
            self.sightings.expect(program)

    def named(self, typed: str) -> tuple[str, Tap]:
        streams = self.streams
        if (name := spelling(typed, streams)) is not None:
            return name, streams[name]
        if self.program and spelling(typed, self.program.catalog.streams):
            hint = "it calls a service or cannot run as it is; give it a sink, and watch that"
            raise mistake("not-watchable", f"`{typed}` is not computed for its own sake", hint=hint)
        hint = did_you_mean(typed, streams) or "deploy the program that declares it"
        raise mistake("not-found", f"no stream `{typed}` is running", hint=hint)

    def take(self, outputs: Mapping[str, pl.DataFrame], arrived: int) -> None:
        for output, rows in outputs.items():
            # An edit's own raises and clears come only under the plain name.
            is_tap = output == ALARMS or (output.startswith(TAP) and output != TAP + ALARMS)
            if is_tap:
                self.add(output.removeprefix(TAP), rows, arrived)

    def add(self, name: str, rows: pl.DataFrame, arrived: int) -> None:
        if rows.height and (tap := self.streams.get(name)):
            tap.recent.add(rows)
            self.sightings.add(name, rows, arrived)
            if name in (ALARMS, ACTIONS):
                self.firings.add(rows)

    def note_time(self) -> None:
        """The run's thread calls it between turns."""
        now = time.monotonic()
        if not self._counts or now - self._counts[-1][0] >= 1:
            self._counts.append((now, self.counts()))
        if now - self._saved >= _SAVE_SECONDS:
            self._saved = now
            self.sightings.save()

    def counts(self) -> dict[str, int]:
        """Return the rows of each stream, and the raises or actions of each rule and device."""
        counts = self.totals("pending", "suppressed", "dry-run")
        counts |= self.totals("raised")
        streams = {name: tap.recent.count for name, tap in self.streams.items()}
        return counts | {name: n for name, n in streams.items() if n or name not in counts}

    def rates(self) -> dict[str, float]:
        """Return the rows a second, over the last few seconds."""
        now, counts = time.monotonic(), self.counts()
        then, before = self._counts[0] if self._counts else (now, counts)
        return {name: (n - before.get(name, 0)) / max(now - then, 1) for name, n in counts.items()}

    def totals(self, *statuses: str) -> dict[str, int]:
        totals: dict[str, int] = {}
        rows = self.firings.rows()
        for rule, device, status, count in () if rows is None else rows.iter_rows():
            for name in filter(None, {rule, device}) if status in statuses else ():
                totals[name] = totals.get(name, 0) + count
        return totals


def _totals(rows: pl.DataFrame) -> pl.DataFrame:
    """Its rows are any of earlier totals, of `alarms` and of `actions`."""

    def column(name: str) -> pl.Expr:
        return pl.col(name) if name in rows.columns else pl.lit(None, pl.String)

    named = rows.select(
        rule=pl.coalesce(column("rule"), column("alarm")),
        device=pl.coalesce(column("device"), column("target").str.split("/").list.first()),
        status=pl.coalesce(column("status"), column("state")),
        count=column("count").cast(pl.Int64).fill_null(1),
    )
    return named.group_by("rule", "device", "status").agg(pl.sum("count"))
