"""A project on a virtual clock, with no broker, no device and no file written."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from os import PathLike
from pathlib import Path
from typing import Any, Self

from tidegate.catalog.built_in import ACKNOWLEDGEMENTS, ACTIONS
from tidegate.diagnostics import did_you_mean, mistake
from tidegate.plan.datetimes import to_datetime
from tidegate.plan.names import spelling
from tidegate.plan.types import JSON, Schema
from tidegate.plan.windows import SECOND
from tidegate.project.options import Options
from tidegate.project.project import Project
from tidegate.runtime.live.virtual import VirtualRun
from tidegate.tools.testing.matching import Difference, Matcher, Row
from tidegate.tools.testing.moments import Moment, instant_of, length_of, not_a_moment, timestamp_of
from tidegate.tools.testing.stubs import Stub, Stubs

_USUAL_START = "2024-01-01 00:00"
_BOOKKEEPING = ("id", "version", "evidence", "kind", "reason")


class UnexpectedError(AssertionError):
    """The rows that came are not those that a test expects."""


class Bench:
    """It behaves as a live run does, so results wait for the watermark's delay.

    The clock starts at `start`, or else at the first timestamp that it is told of.
    """

    def __init__(
        self,
        *paths: str | PathLike[str],
        params: Mapping[str, object] | None = None,
        profile: str | None = None,
        start: str | datetime | None = None,
        stubs: Sequence[Stub | Mapping[str, object]] = (),
    ) -> None:
        self._stubs = [Stub.model_validate(each) for each in stubs]
        stubbed = [each.service for each in self._stubs if each.service]
        options = Options(params=params or {}, profile=profile, virtual=True, stubbed=stubbed)
        self._project = Project.load([Path(path) for path in paths], options)
        self._project.secrets.needed = False
        self._program = self._project.compile()
        self._zone = self._program.zone
        self._tables: dict[str, object] = {}
        self._virtual: VirtualRun | None = None
        self._start = 0
        self._seen_actions: set[str] = set()
        if start is not None and timestamp_of(start, self._zone) is None:
            raise not_a_moment(start)
        self._stated_start = start

    @property
    def now(self) -> datetime:
        return to_datetime(self._run().now)

    def give(self, stream: str, *rows: Row | str | bytes) -> Self:
        """Send rows, or raw messages, now. A row with a later time moves the clock on first.

        For a table, or a device's `NAME.instances`, the rows are its whole content.
        """
        inputs = self._program.catalog.inputs
        if stream.casefold() == ACKNOWLEDGEMENTS:
            self._run().give(ACKNOWLEDGEMENTS, [{"time": self.now, **dict(r)} for r in _rows(rows)])
            return self
        if (name := spelling(stream, inputs)) is None:
            hint = did_you_mean(stream, inputs) or f"its inputs are {', '.join(inputs)}"
            raise mistake("unknown-stream", f"the program has no input `{stream}`", hint=hint)
        shape = inputs[name].shape
        _require_columns(name, shape.schema, _rows(rows))
        if inputs[name].declaration.kind != "table":
            self._send(name, rows, shape.time_column)
        elif self._virtual is None:
            self._tables[name] = _rows(rows)
        else:
            self._virtual.give(name, _rows(rows))
        return self

    def wait(self, length: str | timedelta) -> Self:
        """Let time pass in silence."""
        if (micros := length_of(length)) is None or micros < 0:
            raise mistake("bad-test", f"`{length}` is not a length of time", hint='write "5 min"')
        self._run().advance(micros)
        return self

    def at(self, moment: Moment) -> Self:
        """Move the clock on to a timestamp, or to a time since the start."""
        run = self._run(first=moment)
        if (instant := self._instant(moment)) is None:
            raise not_a_moment(moment)
        if instant < run.now:
            message = f"the clock is at {self.now.isoformat()}, and cannot go back to `{moment}`"
            raise mistake("bad-test", message, hint="for a late row, give the row an earlier time")
        run.move_to(instant)
        return self

    def restart(self) -> Self:
        """Save the state and go on from it, as after a crash."""
        self._run().restart()
        return self

    def take(self, stream: str) -> list[dict[str, Any]]:
        """Return a stream's rows since it was last taken. An action comes once, as it stands."""
        name, schema = self._output(stream)
        rows = self._run().take(name).to_dicts()
        for column in (field.name for field in schema if field.type == JSON):
            for row in rows:
                row[column] = row[column] and json.loads(row[column])
        if name != ACTIONS:
            return rows
        actions: dict[str, dict[str, Any]] = {}
        for row in rows:
            if row["id"] not in self._seen_actions:
                actions.setdefault(row["id"], row).update(
                    status=row["status"], reason=row["reason"]
                )
        self._seen_actions.update(actions)
        return list(actions.values())

    def expect(self, stream: str, *rows: Row) -> Self:
        """Raise an AssertionError unless these are all the stream's rows since it was last taken.

        Their order does not matter, nor does a column that a row leaves out. Suppressed actions
        count only where a row asks for that status.
        """
        __tracebackhide__ = True
        name, schema = self._output(stream)
        _require_columns(name, schema, rows)
        came = self._taken(name, rows)
        matcher = Matcher(self._instant)
        if not (difference := matcher.difference(rows, came)):
            return self
        named = {schema.find(key) for row in rows for key in row}
        usual = [f.name for f in schema if name != ACTIONS or f.name not in _BOOKKEEPING]
        shown = [f.name for f in schema if f in named] if difference.missing else usual
        lines = [f"at {self.now.isoformat()}, `{name}` is not as expected"]
        lines += difference.lines(shown, self._zone)
        raise UnexpectedError("\n  ".join(lines + self._hints(name, difference, matcher)))

    def close(self) -> None:
        if self._virtual is not None:
            self._virtual.close()
        self._project.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _run(self, first: object = None) -> VirtualRun:
        if self._virtual is None:
            moments = (self._stated_start, first if first != "0" else None, _USUAL_START)
            starts = (timestamp_of(moment, self._zone) for moment in moments)
            self._start = next(start for start in starts if start is not None)
            self._virtual = VirtualRun(
                self._program,
                start=self._start,
                tables=self._tables,
                stubs=Stubs(self._program, self._stubs),
            )
        return self._virtual

    def _instant(self, moment: object) -> int | None:
        return instant_of(moment, self._start, self._zone)

    def _send(self, stream: str, rows: Sequence[Row | str | bytes], time: str | None) -> None:
        together: list[Row | str | bytes] = []
        for row in rows:
            if time and isinstance(row, Mapping):
                key = spelling(time, row) or time
                run = self._run(first=row.get(key))
                instant = self._instant(row[key]) if key in row else run.now
                if instant is not None and instant > run.now:
                    run.send(stream, *together)
                    run.move_to(instant)
                    together = []
                row = row if instant is None else {**row, key: to_datetime(instant).isoformat()}
            together.append(row)
        self._run().send(stream, *together)

    def _output(self, stream: str) -> tuple[str, Schema]:
        catalog = self._program.catalog
        outputs = self._program.results
        if name := spelling(stream, outputs):
            return name, outputs[name].schema
        name = spelling(stream, [*catalog.streams, *catalog.decisions]) or stream.casefold()
        return name, catalog.result(stream).schema

    def _taken(self, name: str, expected: Iterable[Row]) -> list[dict[str, Any]]:
        rows = self.take(name)
        if name != ACTIONS or any("suppressed" in row.values() for row in expected):
            return rows
        return [row for row in rows if row["status"] != "suppressed"]

    def _hints(self, name: str, difference: Difference, matcher: Matcher) -> list[str]:
        if not difference.missing:
            return []
        if rejected := self._run().take("rejected").to_dicts():
            return [
                f"hint: a row of `{rejected[0]['input']}` was rejected: {rejected[0]['reason']}"
            ]
        delay = max((binding.delay or 0 for binding in self._program.bindings), default=0)
        self._run().advance(delay + SECOND)
        if matcher.difference(difference.missing, self._taken(name, difference.missing)).missing:
            untrained = self._program.untrained
            return [f"hint: {file} is not trained, so its answers are NULL" for file in untrained]
        return [f"hint: it comes once the watermark's delay of {delay / SECOND:g} s has passed too"]


def _rows(rows: Iterable[Row | str | bytes]) -> list[Row]:
    return [row for row in rows if isinstance(row, Mapping)]


def _require_columns(stream: str, schema: Schema, rows: Sequence[Row]) -> None:
    for key in (key for row in rows for key in row if not schema.find(key)):
        hint = did_you_mean(key, schema.names) or f"its columns are {', '.join(schema.names)}"
        raise mistake("unknown-column", f"`{stream}` has no column `{key}`", hint=hint)
