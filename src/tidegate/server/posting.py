"""Binds to the server the streams that have nowhere else to read from."""

from collections.abc import Iterable
from contextlib import closing

from tidegate.connectors import ingest
from tidegate.connectors.registry import scheme_of
from tidegate.diagnostics import ProgramError
from tidegate.lang.common.syntax import only
from tidegate.lang.sql.syntax import CreateInput
from tidegate.project.program import Program
from tidegate.project.project import Project
from tidegate.runtime.live.simulated import SCHEME as SIMULATOR


def with_posted_inputs(project: Project) -> tuple[Project, Program]:
    """Return the project as it is served, and its program."""
    try:
        with closing(project):
            program = project.compile()
    except ProgramError:
        # Its queries may read the time of arrival, which only a live input has.
        inputs = only(CreateInput, project.statements)
        declared = (each.name.text for each in inputs if each.kind == "stream" and each.columns)
        if (posted := _posting(project, declared)) is None:
            raise
        return with_posted_inputs(posted)
    catalog = program.catalog
    parents = {each.parent for each in catalog.design.devices.values()}
    streams = (each.declaration for each in catalog.inputs.values())
    names = (
        x.name for x in streams if x.kind == "stream" and not (x.only_acts or x.name in parents)
    )
    posted = _posting(project, names)
    return (project, program) if posted is None else with_posted_inputs(posted)


def _posting(project: Project, names: Iterable[str]) -> Project | None:
    known = project.input_sources
    live = (each for own in known.values() for each in own if each.live)
    if {scheme_of(each.settings.url) for each in live} == {SIMULATOR}:
        return None  # With a real input beside them, made-up rows would command real devices.
    unbound = [name for name in names if name in known and not any(x.bound for x in known[name])]
    return project.with_inputs([(name, ingest.URL) for name in unbound]) if unbound else None
