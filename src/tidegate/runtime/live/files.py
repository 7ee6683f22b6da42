"""Tables and other files beside live inputs. They enter the journal as rows."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace

import polars as pl

from tidegate.columnar.frames import stacked
from tidegate.diagnostics import RunError, TidegateError
from tidegate.plan.polars_types import no_rows
from tidegate.project.program import Binding, Program
from tidegate.project.project import Project
from tidegate.project.settings.secrets import Secrets
from tidegate.runtime.clock import Clock
from tidegate.runtime.live import marks
from tidegate.runtime.live.core import Core
from tidegate.runtime.live.wiring import is_table
from tidegate.runtime.records.intake import Intake, Ordering, Widened
from tidegate.runtime.records.partition import Partition
from tidegate.runtime.records.set_aside import SetAsideRows
from tidegate.runtime.records.soundness import mostly_set_aside
from tidegate.runtime.report import Counts
from tidegate.storage.entries import Content, Rows

log = logging.getLogger("tidegate")

_ROWS_IN_A_ROUND = 65_536


class Reading:
    """One pass over a binding's rows, which admits them as a run on files would."""

    def __init__(self, binding: Binding, zone: str, secrets: Secrets, clock: Clock) -> None:
        self._binding = binding
        self._set_aside = SetAsideRows(("rejected",), secrets)
        as_if_sorted = binding.delay is None and not is_table(binding)
        ordering = Ordering.SORTED if as_if_sorted else Ordering.AS_READ
        declared, names = replace(binding, declared=True), binding.schema.names
        intake = Intake(declared, names, ordering, zone, clock=clock)
        self._partition = Partition(intake, self._set_aside)

    def frames(self) -> Iterator[pl.DataFrame]:
        with closing(self._partition) as partition:
            partition.read_from(self._binding.source.reader)
            while (rows := partition.pending(_ROWS_IN_A_ROUND)) is not None:
                partition.settle(rows.height, None)
                if rows.height:
                    yield rows

    def whole(self) -> pl.DataFrame:
        rows = stacked(self.frames())
        return no_rows(self._binding.schema) if rows is None else rows

    def left_out(self) -> list[Content]:
        """Return what the journal is to know of the records that gave no row."""
        counts = self._partition.counts
        mark = marks.read(
            self._binding.feed, replace(counts, read=counts.read - counts.accepted, accepted=0)
        )
        return [mark, *(Rows(*each) for each in self._set_aside.take().items())]

    def require_mostly_sound(self) -> None:
        partition, causes = self._partition, self._set_aside.causes
        if problem := mostly_set_aside(partition.binding, partition.counts, causes):
            raise RunError([replace(problem, hint=None)])


class Files:
    def __init__(self, core: Core, zone: str, secrets: Secrets, clock: Clock) -> None:
        self._core, self._zone, self._secrets, self._clock = core, zone, secrets, clock
        bindings = (gate.binding for gate in core.gates.values())
        self._bindings = [each for each in bindings if each.source.bound and not each.source.live]
        self._tables = [name for name in core.tables if name not in core.wiring.scheduled]
        self._read: dict[str, object] = {}
        self._seen: dict[str, object] = {}

    def rounds(self) -> Iterator[list[Content]]:
        """Yield what the journal lacks: all tables in one round, and then the other files."""
        contents = []
        for name in self._tables:
            self._read[name] = self._seen[name] = self._looks(name)
            contents += self._table(name)
        if contents:
            yield contents
        for binding in self._bindings:
            if not is_table(binding) and not self._core.has_ended(binding.feed):
                yield from self._stream(binding)

    def changes(self) -> list[Content]:
        """Read again each table that has changed, and stayed so since the last call."""
        contents = []
        for name in self._tables:
            before, self._seen[name] = self._seen[name], self._looks(name)
            if self._seen[name] == before != self._read[name]:
                self._read[name] = before
                try:
                    contents += self._table(name)
                    log.info("%s: read again", name)
                except TidegateError as error:
                    reason = self._secrets.hidden(error.diagnostics[0].message)
                    log.warning("%s: keeping the rows that it had: %s", name, reason)
        return contents

    def _table(self, name: str) -> list[Content]:
        contents, frames = [], []
        for binding in self._bindings_of(name):
            reading = Reading(binding, self._zone, self._secrets, self._clock)
            frames.append(reading.whole())
            reading.require_mostly_sound()
            contents += reading.left_out()
        rows, known = pl.concat(frames, how="diagonal_relaxed"), self._core.tables[name]
        if self._core.has_ended(name) and known.gate.conformed(rows).equals(known.rows):
            return []
        return [*contents, Rows(name, rows)]

    def _stream(self, binding: Binding) -> Iterator[list[Content]]:
        reading = Reading(binding, self._zone, self._secrets, self._clock)
        if binding.source.reader.is_pipe:
            log.info("%s: reading the pipe to its end, before any live input", binding.feed)
        journalled = self._core.gates[binding.feed].counts.read
        for rows in reading.frames():
            if journalled < rows.height:
                fresh = rows.slice(max(journalled, 0))
                yield [marks.read(binding.feed, Counts()), Rows(binding.stream, fresh)]
            journalled -= rows.height
        reading.require_mostly_sound()
        yield [*reading.left_out(), marks.ended(binding.feed)]

    def _bindings_of(self, name: str) -> Sequence[Binding]:
        return [each for each in self._bindings if each.stream == name]

    def _looks(self, name: str) -> object:
        try:
            return [each.source.looks() for each in self._bindings_of(name)]
        except (TidegateError, OSError):
            return None


def with_settled_columns(project: Project, program: Program) -> Program:
    """Read undeclared files through, since their types cannot widen once a live run has begun."""
    for binding in program.bindings:
        if binding.source.bound and not binding.declared:
            binding.source.reader.spool()
            intake = Intake(binding, binding.schema.names, Ordering.AS_READ, program.zone)
            try:
                intake.settle_columns()
            except Widened as widened:
                project.widen(binding, widened.schema)
                return with_settled_columns(project, project.compile())
    return program
