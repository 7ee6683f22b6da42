"""A run on files, by a cluster."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from tidegate.catalog.built_in import ACTIONS
from tidegate.diagnostics import Diagnostic, run_error
from tidegate.engines.stages.placement import Placement
from tidegate.project.program import Program
from tidegate.project.project import Project
from tidegate.runtime.bounded.decisions import Decisions
from tidegate.runtime.bounded.delivery import Timing
from tidegate.runtime.bounded.run import Run
from tidegate.runtime.bounded.scope import Scope
from tidegate.runtime.outputs import COUNTED_ALARMS, REQUESTS, Output
from tidegate.runtime.records.soundness import mostly_set_aside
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
        self._totals = Totals()
        self._optimism: Optimism[Any] | None = None

    @property
    def report(self) -> Report:
        report = self._totals.report
        outputs = report.outputs | self._delivery.rows
        return replace(report, outputs=outputs, unbound=self._unbound)

    def _compute(self, program: Program) -> Iterator[bool]:
        outputs = self._choose_outputs(program)
        scope = Scope(program, outputs, rules=self._rules)
        planning = Planning(self._project, program, scope.plan, scope.bindings, outputs)
        self._take_on(scope)
        announce = None if self._optimism else partial(_announce, program)
        optimism = self._optimism = self._optimism or self._begin(scope, outputs)
        planner = partial(planning.job, _groups(scope, slots := optimism.cluster.slots))
        splitter = partial(file_splits, slots=slots)
        batch = optimism.computed(planner, splitter, planning.queried, announce)
        batch.settle(planning.listeners)
        self._problems = list(_mostly_set_aside(batch.ledger))
        yield from self._deliver(scope, planning, batch)

    def _begin(self, scope: Scope, outputs: Sequence[Output]) -> Optimism[Any]:
        self._refuse_overwriting(scope, outputs)
        for binding in scope.bindings:
            binding.source.reader.spool()
        cluster = self._connect_cluster(scope.program.zone)
        return Optimism(self._opened.enter_context(closing(cluster)), scope.program.zone)

    def _deliver(self, scope: Scope, planning: Planning, batch: Batch[Any]) -> Iterator[bool]:
        """A run that is about to fail writes only the outputs that explain why."""
        wanted = list(filter(self._is_wanted, planning.outputs))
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
            copy = partial(self._copy_actions, scope.copies)
            with closing(Decisions(self._acting, scope, self._totals.tally, copy)) as decisions:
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


def _groups(scope: Scope, slots: int) -> int:
    size = sum(binding.source.reader.size or 0 for binding in scope.bindings)
    return slots * max(1, -(-size // (slots * _GROUP_BYTES)))


def _announce(program: Program, job: Job, placement: Placement) -> None:
    announce_bottlenecks(program, job.layout, placement.native)


def _require_written(outputs: Sequence[Output]) -> None:
    for path in (each.destination.path for each in outputs if each.destination):
        if path and "{" not in str(path) and not path.exists():
            message = f"a worker wrote {path}, but the file is not here"
            hint = "write it to a folder that every machine has mounted at the same path"
            raise run_error("io-error", message, hint=hint)
