"""Runs a program for a trial, over files or over a journal, with nowhere to send."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial

import polars as pl

from tidegate.catalog.built_in import ACTIONS, ACTIONS_SCHEMA, ALARMS, ALARMS_SCHEMA
from tidegate.columnar.frames import detached
from tidegate.plan.nodes import Node
from tidegate.plan.polars_types import no_rows
from tidegate.plan.types import Schema
from tidegate.project.program import Program
from tidegate.project.project import Project
from tidegate.runtime.deploy.rebuild import merged
from tidegate.runtime.dispatch import Recorder
from tidegate.runtime.engines import bounded_run
from tidegate.runtime.live.core import Core
from tidegate.runtime.outputs import Output, Taker
from tidegate.runtime.report import Report
from tidegate.runtime.services.recorded import Recorded
from tidegate.storage.folder import StateFolder
from tidegate.tools.backtest.past import inputs_needed, reads_set_aside
from tidegate.tools.backtest.replaying import rounds_for
from tidegate.tools.backtest.values import Values


@dataclass
class Findings:
    """What one pass over the data gave."""

    program: Program
    values: Values
    report: Report = field(default_factory=Report)
    alarms: list[pl.DataFrame] = field(default_factory=lambda: [no_rows(ALARMS_SCHEMA)])
    actions: list[pl.DataFrame] = field(default_factory=lambda: [no_rows(ACTIONS_SCHEMA)])

    def writer(self, name: str, _: Schema) -> Taker:
        """A run that starts again has new findings."""
        return Taker(partial(self.take, name), revocable=True)

    def take(self, name: str, rows: pl.DataFrame) -> None:
        if name in (ALARMS, ACTIONS):
            (self.alarms if name == ALARMS else self.actions).append(detached(rows))
        elif name in self.values.outputs:
            self.values.take(name, rows)


def over_history(project: Project, program: Program, folder: StateFolder, plots: bool) -> Findings:
    findings = Findings(program, Values(program.catalog, keep=plots))
    if project.options.engine == "spark":
        from tidegate.tools.backtest.on_spark import over_history_on_spark

        findings.report = over_history_on_spark(
            project, program, folder, findings.values.outputs, findings.take
        )
        return findings
    core = Core(program, findings.values.outputs | _bystanders(program), secrets=project.secrets)
    core.engine.exchange.answer = Recorded(folder)
    recorder = Recorder(program)
    for entries in merged(rounds_for(project, program, folder)):
        released = core.step(entries, live=False)
        for name, rows in released.outputs.items():
            findings.take(name, rows)
        if released.requests is not None:
            findings.take(ACTIONS, recorder.record(released.requests))
    needed = inputs_needed(program)
    replayed = {name: counts for name, counts in core.report.inputs.items() if name in needed}
    findings.report = replace(core.report, inputs=replayed)
    return findings


def over_files(project: Project, plots: bool) -> Findings:
    attempts: list[Findings] = []

    def outputs(program: Program) -> Sequence[Output]:
        attempts.append(findings := Findings(program, Values(program.catalog, keep=plots)))
        nodes = {name: program.catalog.stream(name) for name in (ALARMS, ACTIONS)}
        return [Output(*each) for each in _bystanders(program).items()] + [
            Output(name, node, partial(findings.writer, name))
            for name, node in (nodes | findings.values.outputs).items()
        ]

    run = bounded_run(project, outputs, calls=False)
    with closing(run.steps()) as steps:
        for _ in steps:
            pass
    for abandoned in attempts[:-1]:
        abandoned.values.close()
    attempts[-1].report = run.report
    return attempts[-1]


def _bystanders(program: Program) -> dict[str, Node]:
    """Return the results that must be computed for the rows that they set aside."""
    if not reads_set_aside(inputs_needed(program)):
        return {}
    return {f"beside {each.name}": each.node for each in program.destinations}
