"""The rows of a file, a topic or any node of a draft. Nothing is written, sent or acknowledged."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
import polars as pl

from tidegate.catalog.built_in import ACTIONS
from tidegate.connectors import ingest
from tidegate.connectors.messages import Messages
from tidegate.diagnostics import TidegateError
from tidegate.plan.nodes import Scan
from tidegate.project.inputs.preview import project_for
from tidegate.project.program import Binding, Program
from tidegate.project.project import Project
from tidegate.project.settings.layers import Layer
from tidegate.project.settings.secrets import Secrets
from tidegate.runtime.clock import WallClock
from tidegate.runtime.deploy.names import reading_of
from tidegate.runtime.dispatch import Recorder
from tidegate.runtime.history.evaluation import Evaluation
from tidegate.runtime.history.past import Period, StoredPast
from tidegate.runtime.history.programs import Running
from tidegate.runtime.live.files import Reading
from tidegate.runtime.live.reception import Reception
from tidegate.runtime.live.wiring import is_table
from tidegate.runtime.services.recorded import Recorded
from tidegate.server.running.buffers import KEPT_ROWS, Recent
from tidegate.server.running.deployer import Deployer
from tidegate.server.shapes import Table, table_of
from tidegate.server.workspace import Texts, Workspace
from tidegate.tools.sampling import sample

_FILE_ROWS = 100_000
_LISTENING = 3.0
_REMEMBERED_TOPICS = 32


class Sampled(Table):
    name: str
    time: str | None
    live: bool
    declaration: str
    rejected: int
    first_cause: str | None


class Previews:
    def __init__(self, workspace: Workspace, deployer: Deployer) -> None:
        self._workspace, self._deployer = workspace, deployer
        self._heard: dict[str, Sequence[Messages]] = {}

    def sample(self, url: str, settings: Mapping[str, Any], limit: int, seconds: float) -> Sampled:
        """A followed file is read as it stands."""
        given = {key: value for key, value in settings.items() if key != "follow"}
        ((name, _),) = (project := project_for(url, ())).options.inputs
        layer = Layer(given | {"url": url}, self._workspace.root)
        with self._workspace.standing({}):
            found, heard = sample(project.with_inputs([(name, layer)]), url, limit, seconds)
        if heard:
            self._remember(Secrets().filled(url, None), heard)
        return {
            **table_of([found.rows], found.schema, "UTC", limit),
            "truncated": found.examined - found.rejected > limit,
            "name": found.name,
            "time": found.time_column,
            "live": found.live,
            "declaration": found.declaration,
            "rejected": found.rejected,
            "first_cause": found.first_cause,
        }

    def rows(self, texts: Texts, stream: str, limit: int) -> Table:
        """Its inputs end with the rows at hand, which closes every window."""
        notes: dict[str, str] = {}
        with self._workspace.compiled(texts, partial=True) as (project, program):

            def supply(scan: Scan, period: Period) -> Iterator[pl.DataFrame]:
                requests = program.catalog.requests
                if scan.name == ACTIONS and requests and ACTIONS not in program.catalog.inputs:
                    asked = Evaluation(requests, program.zone).rows(supply)
                    yield from map(Recorder(program).record, asked)
                for binding in (each for each in program.bindings if each.stream == scan.name):
                    frames, note = self._at_hand(project, program, binding)
                    notes[binding.feed] = f"`{binding.stream}`: {note}"
                    yield from frames

            evaluation = Evaluation(node := program.catalog.result(stream), program.zone)
            with closing(evaluation.rows(supply, Recorded(self._deployer.folder))) as frames:
                table = table_of(frames, node.schema, program.zone, limit)
            if evaluation.failed:
                notes[""] = f"{evaluation.failed:,} rejected: {evaluation.first_failure}"
            table["notes"] = list(map(project.secrets.hidden, notes.values()))
            return table

    def _at_hand(
        self, project: Project, program: Program, binding: Binding
    ) -> tuple[list[pl.DataFrame], str]:
        if not binding.source.bound:
            return [], "it has nowhere to read from"
        if not binding.source.live:
            reading = Reading(replace(binding, delay=0), program.zone, project.secrets, WallClock())
            frames: list[pl.DataFrame] = []
            for rows in reading.frames():
                frames.append(rows)
                if (count := sum(map(len, frames))) >= _FILE_ROWS and not is_table(binding):
                    return frames, f"its first {count:,} rows"
            return frames, "all of it"
        if (last := self._of_the_run(binding)) is not None:
            return [last], f"its last {last.height:,} rows in the run"
        try:
            heard = self._listen(project, binding)
        except TidegateError as error:
            return [], error.diagnostics[0].message
        decode, now, frames = Running(program).at(0, binding.feed), WallClock().now(), []
        for messages in heard if decode else ():
            assert decode is not None
            decoded = decode(messages, np.full(len(messages), now))
            frames.append(decoded.rows.filter(decoded.skipped.is_null()))
        return frames, f"{sum(map(len, frames)):,} rows, of {sum(map(len, heard)):,} messages heard"

    def _of_the_run(self, binding: Binding) -> pl.DataFrame | None:
        """Return the latest rows of an input that the running program reads in the same way."""
        taps = self._deployer.taps
        running = (each for each in taps.program.bindings) if taps.program else ()
        same = (each for each in running if each.source.settings == binding.source.settings)
        if reading_of(binding) not in map(reading_of, same) or binding.feed != binding.stream:
            return None
        tap = taps.streams.get(binding.stream)
        assert taps.program is not None
        schema = taps.program.catalog.inputs[binding.stream].shape.schema
        if tap and tap.recent.count and set(schema.names) <= set(tap.schema.names):
            return tap.recent.last()
        recent, past = Recent(), StoredPast(self._deployer.folder, [binding.stream])
        for rows in past.rows(binding.stream, schema, binding.time_column):
            recent.add(rows.tail(KEPT_ROWS))
        return recent.last()

    def _listen(self, project: Project, binding: Binding) -> Sequence[Messages]:
        url = binding.source.settings.url
        if url not in self._heard and url != ingest.URL:
            look = project.with_inputs([])
            look.options = replace(look.options, state=None, dry_run=True)
            with closing(Reception(look)) as reception:
                self._remember(url, reception.first_messages(binding.source, _LISTENING))
        return self._heard.get(url, ())

    def _remember(self, url: str, heard: Sequence[Messages]) -> None:
        others = ((key, each) for key, each in self._heard.items() if key != url)
        self._heard = {url: heard, **dict(islice(others, _REMEMBERED_TOPICS - 1))}
