"""From a compiled catalog to a program: where its outputs, services and actions go."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from tidegate.catalog import Catalog
from tidegate.project.inputs.environment import ProjectEnvironment
from tidegate.project.inputs.in_use import (
    unread_inputs,
)
from tidegate.project.outputs import bind_outputs
from tidegate.project.program import Destination, Program
from tidegate.project.retention import bind_retention
from tidegate.project.settings.layers import Table

if TYPE_CHECKING:
    from tidegate.project.project import Project


def bind_program(project: Project, catalog: Catalog, environment: ProjectEnvironment) -> Program:
    """Return the program with each of its bindings that has no mistake."""
    sections, whole, gathered = project.sections, project.whole, environment.mistakes.gathered
    environment.check_use(catalog)
    program = Program(
        catalog, environment.zone, tuple(environment.bindings), (), params=environment.params
    )
    with gathered():
        # A query typed in a project's folder must not replace the project's results.
        tables = [section.outputs for section in sections if project.files]
        outputs = _destinations(project, program, tables)
        program = replace(program, destinations=outputs)
        for unread in unread_inputs(program):
            environment.mistakes.add(unread)
    if untrained := project.texts.untrained:
        from tidegate.project.models import awaited_models

        with gathered():
            program = replace(program, untrained=awaited_models(untrained, program))
    with gathered():
        layers = [section.retain for section in sections if section.retain]
        retention = bind_retention(layers, catalog.inputs, whole_project=whole)
        program = replace(program, retention=retention)
    tables = [
        project.flows.services if project.flows else {},
        *(each.services for each in sections),
    ]
    if catalog.interfaces or project.options.services or any(tables):
        from tidegate.project.service_names import misspelt_services
        from tidegate.project.services import bind_services

        for misspelt in misspelt_services(tables[1:], catalog, whole_project=whole):
            environment.mistakes.add(misspelt)
        with gathered():
            given, secrets = project.options.services, project.secrets
            services = bind_services(program, tables, given, secrets, project.python)
            program = replace(program, services=services)
    tables = [project.flows.actions if project.flows else {}, *(each.actions for each in sections)]
    if catalog.design.devices or project.options.actions or (whole and any(tables)):
        from tidegate.project.actions.binder import bind_actions

        actions = bind_actions(
            catalog,
            tables,
            project.options.actions,
            project.secrets,
            python=project.python,
            zone=environment.zone,
            params=environment.params,
            whole_project=whole,
        )
        program = replace(program, actions=actions)
    return program


def _destinations(
    project: Project, program: Program, tables: Sequence[Table]
) -> tuple[Destination, ...]:
    catalog, options = program.catalog, project.options
    if catalog.trainings:
        from tidegate.project.models import with_trainings

        catalog = with_trainings(catalog, options, project.models, live=program.live)
    outputs = bind_outputs(
        catalog, tables, options.outputs, project.secrets, whole_project=project.whole
    )
    models = {each.name for each in catalog.trainings}
    return tuple(each for each in outputs if each.name in models or not options.training)
