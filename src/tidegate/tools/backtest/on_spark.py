"""A backtest over history on Spark, which takes the past as a backtest takes files."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import polars as pl

from tidegate.catalog.built_in import ACKNOWLEDGEMENTS, ACTIONS, ALARMS
from tidegate.diagnostics import ProgramError
from tidegate.plan.nodes import Node, Scan
from tidegate.project.program import Program
from tidegate.project.project import Project
from tidegate.runtime.dispatch import Recorder
from tidegate.runtime.engines import cluster_at
from tidegate.runtime.history.description import described_inputs
from tidegate.runtime.history.programs import Programs
from tidegate.runtime.outputs import COUNTED_ALARMS, REQUESTS, Output, plan_for, scanned
from tidegate.runtime.report import Report
from tidegate.runtime.stages.on_history import OnHistory, Stored
from tidegate.runtime.stages.refusals import refusals
from tidegate.storage.folder import StateFolder
from tidegate.tools.backtest.past import inputs_needed, is_flagged
from tidegate.tools.backtest.replaying import require_history


def over_history_on_spark(
    project: Project,
    program: Program,
    folder: StateFolder,
    values: Mapping[str, Node],
    take: Callable[[str, pl.DataFrame], None],
) -> Report:
    plan = plan_for(program, [Output(*each) for each in values.items()], rules=True)
    if refused := refusals(program, plan, live=True):
        raise ProgramError(refused)
    programs, read = Programs(folder), scanned(plan)
    require_history(program, inputs_needed(program), programs)
    live = {each.stream for each in program.bindings if each.source.live}
    described = (each["inputs"].items() for each in programs.newest_first()[:1])
    journalled = {name for each in described for name, facts in each if facts["bound"]} - live
    kept = {name for name in read & journalled if not is_flagged(project, name)}
    scans = [program.catalog.stream(ACKNOWLEDGEMENTS)] if ACKNOWLEDGEMENTS in read else []
    for name in kept:
        shape = program.catalog.inputs[name].shape
        scans.append(Scan(name, shape.schema, shape.time_column))
    stored: list[Stored] = [(s, (None, None), [s.name]) for s in scans if isinstance(s, Scan)]
    bindings = [
        each for each in program.bindings if each.stream in read - kept and each.source.bound
    ]
    job, recorder = (
        OnHistory(plan, folder, described_inputs(program), stored, bindings),
        Recorder(program),
    )
    for name, rows in job.results(cluster_at(project.options.master)):
        if name == REQUESTS:
            take(ACTIONS, recorder.record(rows))
        else:
            take(ALARMS if name == COUNTED_ALARMS else name, rows)
    inputs = job.report.inputs.items()
    return replace(
        job.report, inputs={name: each for name, each in inputs if name != ACKNOWLEDGEMENTS}
    )
