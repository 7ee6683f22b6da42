"""Decides what a backtest reads: files, or a state folder's history."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from tidegate.catalog.built_in import SET_ASIDE_STREAMS
from tidegate.connectors.messages import Messages
from tidegate.diagnostics import Mistakes, ProgramError, mistake
from tidegate.plan.names import spelling
from tidegate.plan.polars_types import polars_schema
from tidegate.project.inputs.sources import InputSource
from tidegate.project.program import Binding, Program
from tidegate.project.project import Project
from tidegate.project.schedules import with_sources
from tidegate.project.settings.layers import Layer
from tidegate.project.settings.secrets import UNSET
from tidegate.project.texts import mentions
from tidegate.runtime.history.description import Description
from tidegate.runtime.history.plain import schema_from
from tidegate.runtime.history.programs import Programs
from tidegate.runtime.live.samples import saved_samples
from tidegate.runtime.live.wiring import is_table
from tidegate.runtime.outputs import plan_for, scanned
from tidegate.storage.folder import StateFolder

_UNBOUND = {"unknown-stream", "unbound-input"}
_ANY_BROKER = {"url": "mqtt://host/history"}
"""Makes an input live. A backtest opens no input that is."""


def with_its_past(project: Project) -> tuple[Project, Program, StateFolder | None]:
    """Return the project made ready, its program, and its state folder or None for files."""
    options = project.options
    assert options.state is not None
    state, project.secrets.needed = options.state, False

    def first_messages(source: InputSource) -> Sequence[Messages]:
        if samples := saved_samples(StateFolder.visit(state).path).get(source.name):
            return samples
        message = f"history does not say what columns `{source.name}` has"
        raise mistake("undeclared-columns", message, hint="list them in CREATE STREAM")

    project.options = replace(options, listener=first_messages)
    try:
        program = project.compile()
    except ProgramError as error:
        has_history = options.state_chosen or (state.exists() and not options.inputs)
        if not has_history or _UNBOUND.isdisjoint(each.code for each in error.diagnostics):
            raise
        program = None
    if program and _reads_files(project, program):
        project.options = replace(options, order="time")
        return project, project.compile(), None
    if not options.state_chosen and not state.exists():
        hint = "give it files with --input NAME=FILE, or a live run's folder with --state DIR"
        raise mistake("no-state", f"there is no history at {state} to run over", hint=hint)
    folder = StateFolder.visit(state)
    folder.require_journal("keeps no history")
    if stored := _stored_inputs(project, program, folder):
        project = project.with_inputs(stored)
    return project, project.compile(), folder


def inputs_needed(program: Program) -> set[str]:
    catalog = program.catalog
    if not catalog.rules and catalog.requests is None:
        hint = (
            "to compute a query over the past, use `tidegate history`, or `tidegate run` on files"
        )
        raise mistake("no-rules", "the program has no alarm, policy or controller", hint=hint)
    read = scanned(plan_for(program, (), rules=True))
    if reads_set_aside(read):
        read.update(each.stream for each in program.bindings if each.source.bound)
    return with_sources(program, read)


def reads_set_aside(streams: set[str]) -> bool:
    """What is rejected or late depends on every input, and on every query."""
    return not streams.isdisjoint(SET_ASIDE_STREAMS)


def is_flagged(project: Project, stream: str) -> bool:
    """Whether --input gives it a URL."""
    names = [name for name, given in project.options.inputs if isinstance(given, str)]
    return spelling(stream, [*names, *(name.split(".")[-1] for name in names)]) is not None


def _reads_files(project: Project, program: Program) -> bool:
    needed = inputs_needed(program)
    streams = [each for each in program.bindings if each.stream in needed and not is_table(each)]
    # Beside a stream, a file with no time is only there to be looked up.
    streams = [each for each in streams if each.time_column] or streams
    files = [each.stream for each in streams if each.source.bound and not each.source.live]
    live = dict.fromkeys(each.stream for each in streams if each.source.live)
    if not any(is_flagged(project, stream) for stream in files):
        return bool(files) and not live and not project.options.state_chosen
    if project.options.state_chosen:
        message = "a backtest reads either files or history, and this gives it both"
        raise mistake("bad-option", message, hint="leave out --state, or the --input of streams")
    mistakes = Mistakes()
    for name in live:
        with mistakes.gathered():
            message = f"`{name}` is live, and a backtest on files connects to nothing"
            hint = f"add --input {name}=FILE, or leave every --input out to use history"
            raise mistake("live-input", message, hint=hint)
    mistakes.raise_any()
    return True


def _stored_inputs(
    project: Project, program: Program | None, folder: StateFolder
) -> list[tuple[str, object]]:
    """Bind as the run did what this project does not bind in the same way, as by a flag."""
    own: defaultdict[str, list[Binding]] = defaultdict(list)
    for binding in program.bindings if program else ():
        own[binding.stream.casefold()].append(binding)
    text = "\n".join(source.text for source in project.sources)
    inputs: list[tuple[str, object]] = []
    for description in Programs(folder).newest_first()[:1]:
        for name, facts in description["inputs"].items():
            bindings = own[name.casefold()]
            is_read = bool(bindings) or (
                mentions(text, name.partition(".")[0]) and (program is None or "." in name)
            )
            if not (is_read and facts["bound"]) or is_flagged(project, name):
                continue
            feeds = [each for each in description["feeds"].values() if each["stream"] == name]
            if feeds and len(feeds) != sum(each.source.live for each in bindings):
                inputs += ((name, _layer(feed)) for feed in feeds)
            elif feeds and any(each.source.settings.url.startswith(UNSET) for each in bindings):
                if len(feeds) > 1:
                    inputs += ((name, _layer(feed)) for feed in feeds)
                else:
                    inputs.append((name, Layer(feeds[0]["address"] or _ANY_BROKER)))
            elif not feeds and not any(each.source.bound for each in bindings):
                columns = polars_schema(schema_from(facts["columns"]))
                inputs.append((name, pl.DataFrame(schema=columns)))
    return inputs


def _layer(feed: Description) -> Layer:
    where = {"where": feed["where"]} if feed["where"] else {}
    return Layer(feed["settings"] | where | (feed["address"] or _ANY_BROKER))
