"""A run on files, by a cluster."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from tidegate.catalog.built_in import ACTIONS
from tidegate.diagnostics import Diagnostic, RunError, run_error
from tidegate.engines.stages.placement import Placement
from tidegate.project.program import Program
from tidegate.project.project import Project
from tidegate.runtime.bounded.acting import Acting
from tidegate.runtime.bounded.attempt import Attempt
from tidegate.runtime.bounded.decisions import Decisions
from tidegate.runtime.bounded.delivery import Timing
from tidegate.runtime.bounded.run import Run, explains_failure, mostly_set_aside
from tidegate.runtime.outputs import COUNTED_ALARMS, REQUESTS, Output, unheard
from tidegate.runtime.records.intake import Widened
from tidegate.runtime.report import Report
from tidegate.runtime.stages.batch import Batch
from tidegate.runtime.stages.cluster import Cluster
from tidegate.runtime.stages.file_splits import file_splits
from tidegate.runtime.stages.job import Job
from tidegate.runtime.stages.ledger import Ledger
from tidegate.runtime.stages.optimism import Optimism
from tidegate.runtime.stages.planning import Planning
from tidegate.runtime.stages.refusals import announce_bottlenecks
from tidegate.runtime.stages.totals import Totals

_GROUP_BYTES = 1 << 30
"""How much input there is for each key group, where that makes more groups than there are cores."""


class ClusterRun(Run):
    """It gives no result until every step has run, since it may have to start again."""

    def __init__(
        self,
        connect: Callable[[str], Cluster[Any]],
        project: Project,
        outputs: Callable[[Program], Sequence[Output]],
        *,
        also_written: Path | None = None,
        rules: bool = True,
        program: Program | None = None,
    ) -> None:
        """`connect` is given the time zone, once the program is known to suit a cluster."""
        super().__init__(project, outputs, also_written=also_written, rules=rules, program=program)
        self._connect_cluster = connect
        self._cluster: Cluster[Any] | None = None
        self._totals = Totals()
        self._problems: list[Diagnostic] = []

    @property
    def report(self) -> Report:
        report = self._totals.report
        outputs = report.outputs | self._delivery.rows
        return replace(report, outputs=outputs, unbound=tuple(self._unbound))

    def _until_done(self, program: Program) -> Iterator[bool]:
        try:
            attempt, planning, batch = self._computed(program)
            batch.settle(planning.listeners)
            self._problems = list(_mostly_set_aside(batch.ledger))
            yield from self._deliver(attempt, planning, batch)
        finally:
            if self._cluster:
                self._cluster.close()

    def _conclude(self) -> Iterator[bool]:
        yield from (True for _ in self._delivery.commit())
        if self._problems:
            raise RunError(self._problems)

    def _computed(self, program: Program) -> tuple[Attempt, Planning, Batch[Any]]:
        project, optimism = self._project, None
        while True:
            outputs = self._choose_outputs(program)
            attempt = Attempt(program, outputs, project.options, (), rules=self._rules)
            planning = Planning(project, program, attempt.plan, attempt.bindings, outputs)
            announce = None if optimism else partial(_announce, program)
            if optimism is None:
                self._refuse_overwriting(attempt, outputs)
                self._acting = Acting(project, program) if attempt.acts else None
                for binding in attempt.bindings:
                    binding.source.reader.spool()
                self._cluster = self._connect_cluster(program.zone)
                optimism = Optimism(self._cluster, program.zone)
            assert self._cluster is not None
            self._unbound, slots = unheard(program, attempt.unbound), self._cluster.slots
            planner = partial(planning.job, _groups(attempt, slots))
            splitter = partial(file_splits, slots=slots)
            try:
                batch = optimism.computed(planner, splitter, planning.queried, announce)
            except Widened as widened:
                project.widen(widened.binding, widened.schema)
                program = project.compile()
            else:
                return attempt, planning, batch

    def _deliver(self, attempt: Attempt, planning: Planning, batch: Batch[Any]) -> Iterator[bool]:
        """A run that is about to fail writes only the outputs that explain why."""
        wanted = [each for each in planning.outputs if not self._problems or explains_failure(each)]
        names = {each.name for each in wanted if each.open}
        stages = batch.job.layout.outputs
        far = {COUNTED_ALARMS, *(names & planning.writers.keys())}
        batch.write([stage for name, stage in stages.items() if name in far])
        self._totals.add(batch.ledger, {})
        for outputs in (planning.writers.get(name, ()) for name in far):
            _require_written(outputs)
        near = [each for each in planning.near if each in wanted]
        self._delivery.start(near, Timing.GATHERED, resume=False)
        for name in dict.fromkeys(each.name for each in near if each.open and each.name in stages):
            for rows in batch.results(stages[name]):
                self._delivery.write(name, rows)
                yield True
        if self._acting:
            copy = partial(self._copy_actions, attempt.copies)
            with closing(Decisions(self._acting, attempt, self._totals.tally, copy)) as decisions:
                decisions.begin()
                for rows in batch.results(stages[REQUESTS]):
                    decisions.request(rows)
                    yield True
                decisions.settle(sound=not self._problems)

    def _copy_actions(self, copies: Mapping[str, str], rows: Mapping[str, pl.DataFrame]) -> None:
        for output, stream in copies.items():
            if stream == ACTIONS:
                self._delivery.write(output, rows[ACTIONS])


def _mostly_set_aside(ledger: Ledger) -> Iterator[Diagnostic]:
    for place, counts in ledger.counts.items():
        binding = ledger.feeds[place].binding
        if binding and (problem := mostly_set_aside(binding, counts, ledger.causes)):
            yield problem


def _groups(attempt: Attempt, slots: int) -> int:
    size = sum(binding.source.reader.size or 0 for binding in attempt.bindings)
    return slots * max(1, -(-size // (slots * _GROUP_BYTES)))


def _announce(program: Program, job: Job, placement: Placement) -> None:
    announce_bottlenecks(program, job.layout, placement.native)


def _require_written(outputs: Sequence[Output]) -> None:
    for path in (each.destination.path for each in outputs if each.destination):
        if path and "{" not in str(path) and not path.exists():
            message = f"a worker wrote {path}, but the file is not here"
            hint = "write it to a folder that every machine has mounted at the same path"
            raise run_error("io-error", message, hint=hint)
