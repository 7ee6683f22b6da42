"""Binds to the server the streams that have nowhere else to read from."""

from contextlib import closing
from dataclasses import replace

from tidegate.catalog import InputDeclaration
from tidegate.connectors import ingest
from tidegate.connectors.registry import scheme_of
from tidegate.lang.common.syntax import only
from tidegate.lang.design.syntax import DeviceDefinition
from tidegate.project.program import Program
from tidegate.project.project import Project
from tidegate.runtime.live.simulated import SCHEME as SIMULATOR


def with_posted_inputs(project: Project) -> tuple[Project, Program]:
    """Return the project as it is served, and its program. If that raises, it is still bound."""
    devices = only(DeviceDefinition, project.statements)
    parents = {each.parent.key for each in devices if each.parent}

    def posted(stream: InputDeclaration) -> str | None:
        has_rows = stream.schema and not (stream.only_acts or stream.name.casefold() in parents)
        return ingest.URL if has_rows else None

    project.options = replace(project.options, fallback=posted)
    with closing(project):
        program = project.compile()
    schemes = {scheme_of(each.source.settings.url) for each in program.bindings if each.source.live}
    if schemes == {SIMULATOR, scheme_of(ingest.URL)}:
        # With a real input beside them, made-up rows would command real devices.
        with closing(project := project.with_inputs([])):
            project.options = replace(project.options, fallback=None)
            program = project.compile()
    return project, program
