"""One run, as Python sees it: batches of output that are taken as they come."""

from collections import deque
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import polars as pl

from tidegate.api.results import Batch, Results, warn_of_set_aside
from tidegate.catalog.built_in import SET_ASIDE_STREAMS
from tidegate.columnar.frames import detached
from tidegate.diagnostics import mistake
from tidegate.plan.nodes import Node, Plan
from tidegate.plan.polars_types import no_rows
from tidegate.plan.types import Schema
from tidegate.project.program import Program
from tidegate.project.project import Project
from tidegate.runtime.bounded.embedded import EmbeddedRun
from tidegate.runtime.bounded.run import Run
from tidegate.runtime.launch import Launch
from tidegate.runtime.outputs import Output, Taker, output_to, scanned

if TYPE_CHECKING:
    from tidegate.runtime.live.run import LiveRun

Selection = Callable[[Program], Mapping[str, Node]]


class Session:
    def __init__(
        self,
        project: Project,
        select: Selection,
        *,
        writes: bool,
        rules: bool = True,
        fed: Collection[str] = (),
    ) -> None:
        """`select` names what the caller takes; `writes` says whether it has any other effect."""
        if fed and project.options.engine == "spark":
            hint = "give the rows to `run`, or load the project with the embedded engine"
            raise mistake("not-on-spark", "a run on Spark cannot be fed by hand", hint=hint)
        self.fed = fed
        self.ended = False
        self._select, self._writes = select, writes
        self._nodes: Mapping[str, Node] = {}
        self._ready: deque[Batch] = deque()
        launch = Launch(project)
        if not writes:
            options = launch.project.options
            launch.project.options = replace(options, dry_run=True, actuate=False, state=None)
        self.run: Run | LiveRun = (
            EmbeddedRun(project, self._outputs, fed=fed)
            if fed
            else launch.run(self._outputs, rules=rules)
        )
        self._steps = self.run.steps()

    def feed(self, name: str, rows: object) -> None:
        assert isinstance(self.run, EmbeddedRun)
        self.run.feed(name, rows)
        self.advance()

    def finish(self) -> None:
        """End the inputs that are fed, or a live run."""
        if isinstance(self.run, EmbeddedRun):
            self.run.end_feeding()
        self.stop()
        self.advance()

    def stop(self) -> None:
        if not isinstance(self.run, Run):
            self.run.stop()
            self.run.wake()

    def advance(self) -> None:
        """Run until the end, or until more rows must be fed."""
        while self._step():
            pass

    def batches(self) -> Iterator[Batch]:
        """Yield what is ready, and run on as far as the rows given so far allow."""
        while self._ready or self._step() or self._ready:
            if self._ready:
                yield self._ready.popleft()

    def results(self) -> Results:
        batches = list(self.batches())
        frames = {
            name: _joined([batch.rows for batch in batches if batch.name == name], node.schema)
            for name, node in self._nodes.items()
        }
        return Results(frames, self.run.report)

    def abandon(self) -> None:
        self._steps.close()

    def _step(self) -> bool:
        if self.ended:
            return False
        self.ended = True
        busy = next(self._steps, None)
        self.ended = busy is None
        if self.ended:
            warn_of_set_aside(self.run.report, scanned(Plan(self._nodes)) & set(SET_ASIDE_STREAMS))
        return bool(busy) if isinstance(self.run, Run) else not self.ended

    def _outputs(self, program: Program) -> list[Output]:
        self._nodes = self._select(program)
        taken = [
            Output(name, node, partial(self._collector, name)) for name, node in self._nodes.items()
        ]
        files = (each for each in program.destinations if self._writes and not each.printed)
        return [*taken, *(output_to(each, program.zone) for each in files)]

    def _collector(self, name: str, _: Schema) -> Taker:
        return Taker(partial(self._take, name))

    def _take(self, name: str, rows: pl.DataFrame) -> None:
        self._ready.append(Batch(name, detached(rows)))
        if not isinstance(self.run, Run):
            self.run.wake()


def _joined(frames: list[pl.DataFrame], schema: Schema) -> pl.DataFrame:
    if not frames:
        return no_rows(schema)
    return pl.concat(frames, how="diagonal_relaxed", rechunk=True)
