"""What a state folder keeps of a program: enough to decode, query and explain, and no secret.

No address, user or password is kept, no `WITH (...)`, and no Python.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from tidegate.catalog import Catalog, Input, InputDeclaration
from tidegate.connectors import InputSettings
from tidegate.connectors.registry import input_model, scheme_of
from tidegate.diagnostics import Source, Span
from tidegate.lang.common.syntax import Syntax, only
from tidegate.lang.common.tokens import Lexeme, tokenize
from tidegate.lang.design.syntax import (
    ActionDefinition,
    Definition,
    DeviceDefinition,
    ProcessingStream,
    RuleDefinition,
)
from tidegate.lang.sql.relations.syntax import WindowDefinition
from tidegate.lang.sql.services.syntax import BindingPattern, CreateInterface
from tidegate.lang.sql.syntax import CreateFunction, CreateInput, CreateTemplate, View
from tidegate.project.inputs.sources import InputSource
from tidegate.project.program import Binding, Program
from tidegate.project.project import Project
from tidegate.project.schedules import schedules_of
from tidegate.project.settings.layers import Layer
from tidegate.project.settings.secrets import Secrets
from tidegate.project.texts import mentions
from tidegate.runtime.history.plain import (
    design_type_from,
    plain_constant,
    plain_design_type,
    plain_schema,
    schema_from,
)

Description = dict[str, Any]
_Defining = (
    CreateInput | View | CreateFunction | CreateTemplate | WindowDefinition | CreateInterface
)


def describe(project: Project, program: Program) -> Description:
    catalog, secrets = program.catalog, project.secrets
    spans = {each.name.text: each.span for each in only(Definition, project.statements)}
    rules = {
        name: {"kind": rule.kind, "version": rule.version, **_text_at(spans.get(name))}
        for name, rule in catalog.rules.items()
    } | {
        name: {"kind": "controller", "version": None, **_text_at(spans.get(name))}
        for name, component in catalog.design.components.items()
        if component.type is None
    }
    feeds = {each.feed: _feed(each, secrets) for each in program.bindings if each.source.live}
    sql = list(_definitions(project.statements))
    processed = _needing_the_design(project, catalog)
    design = "\n".join(_design(project.statements)) if processed else ""
    text = "\n".join(
        [
            design,
            *(statement for _, statement in sql),
            *(rule["text"] for rule in rules.values()),
            *(feed["where"] or "" for feed in feeds.values()),
        ]
    )
    return {
        "zone": program.zone,
        "params": {n: plain_constant(v) for n, v in program.params.items() if mentions(text, n)},
        "inputs": described_inputs(program),
        "feeds": feeds,
        "sql": sql,
        "design": design,
        "processed": processed,
        "rules": rules,
    }


def described_inputs(program: Program) -> dict[str, Description]:
    return {name: _input(each, program) for name, each in program.catalog.inputs.items()}


def binding_from(feed: str, facts: Description, zone: str) -> Binding:
    """Return enough of a binding to decode with, but without its `where`. It cannot be opened."""
    source = InputSource(feed, (Layer(facts["settings"]),), zone, Secrets())
    if address := facts["address"]:
        source.settings = input_model(address).model_construct(**dict(source.settings) | address)
    declaration = InputDeclaration(
        facts["stream"],
        optional=facts["of_a_design"],
        readings=tuple(facts["readings"]),
        enumerations={name: design_type_from(each) for name, each in facts["enumerations"].items()},
    )
    return Binding(
        feed=feed,
        stream=facts["stream"],
        source=source,
        schema=schema_from(facts["columns"]),
        declared=True,
        time_column=facts["time"],
        delay=facts["delay"],
        where=None,
        not_null=tuple(facts["not_null"]),
        duplicate_key=None,
        declaration=declaration,
        timed_by_arrival=facts["timed_by_arrival"],
    )


def _feed(binding: Binding, secrets: Secrets) -> Description:
    settings = binding.source.settings
    declaration = binding.declaration or InputDeclaration(binding.stream)
    kept = set(InputSettings.model_fields) - {"url", "where", "follow"}
    return {
        "stream": binding.stream,
        "columns": plain_schema(binding.schema),
        "time": binding.time_column,
        "timed_by_arrival": binding.timed_by_arrival,
        "delay": binding.delay,
        "not_null": binding.not_null,
        "where": secrets.hidden(settings.where or "") if binding.where else None,
        "settings": settings.model_dump(include=kept, exclude_defaults=True),
        "address": _address(binding.source),
        "of_a_design": declaration.optional,
        "readings": declaration.readings,
        "enumerations": {
            n: plain_design_type(each) for n, each in declaration.enumerations.items()
        },
    }


def _address(source: InputSource) -> Description | None:
    """Keep only the template of the routes, whose text every message brings anyway."""
    connector, url = source.connector, source.settings.url
    if not (connector and connector.route_names and connector.route_names(source.settings)):
        return None
    if scheme_of(url) == "file":
        return {"url": url, "follow": True}
    routing = source.settings.model_dump(include={"key", "queue"}, exclude_defaults=True)
    return {"url": re.sub(r"//[^/]*", "//host", url, count=1), **routing}


def _input(found: Input, program: Program) -> Description:
    name, devices = found.declaration.name, program.catalog.design.devices
    members = [name]
    for member in members:
        members += (child.name for child in devices.values() if child.parent == member)
    bindings = [each for each in program.bindings if each.stream == name]
    schedule = schedules_of(program).get(name)
    distinct = next((each for each in bindings if each.duplicate_key is not None), None)
    return {
        "kind": found.declaration.kind,
        "columns": plain_schema(found.shape.schema),
        "time": found.shape.time_column,
        "bound": any(each.source.bound for each in bindings),
        "schedule": schedule and schedule.identity,
        "members": members,
        "drop_duplicates": distinct and {"key": distinct.duplicate_key, "delay": distinct.delay},
    }


def _text_at(span: Span | None) -> Description:
    if span is None:
        return {"text": "", "place": None}
    return {"text": span.text, "place": f"{Path(span.source.name).name}:{span.line}"}


def _definitions(statements: Iterable[Syntax]) -> Iterator[tuple[str, str]]:
    """Yield the name and text of each stream, function, template, window and interface."""
    for statement in statements:
        if isinstance(statement, View) and statement.settings:
            continue
        if isinstance(statement, _Defining):
            lexemes = tokenize(Source(statement.name.text, statement.span.text))
            kept = _without_settings(lexemes) if isinstance(statement, CreateInput) else lexemes
            yield statement.name.text, " ".join(lexeme.text for lexeme in kept)


def _needing_the_design(project: Project, catalog: Catalog) -> list[str]:
    """Return the streams whose rows or columns SQL alone would get wrong."""
    streams, devices = only(ProcessingStream, project.statements), catalog.design.devices
    return [
        *(word.text for each in streams for word in (each.name, each.target)),
        *_called_devices(project.statements, devices),
        *sorted(catalog.design.in_sql),
        *(name for name in devices if f"{name}.instances" in catalog.inputs),
    ]


def _design(statements: Sequence[Syntax]) -> Iterator[str]:
    """Yield the text of each definition but the rules. An endpoint's path may be an address."""
    inside = {id(part) for each in only(DeviceDefinition, statements) for part in each.walk()}
    for definition in only(Definition, statements):
        if isinstance(definition, ActionDefinition) and id(definition) in inside:
            continue
        text = definition.span.text
        for endpoint in definition.endpoints if isinstance(definition, DeviceDefinition) else ():
            text = text.replace(endpoint.path.span.text, '"/"') if endpoint.path else text
        if not isinstance(definition, RuleDefinition):
            yield text


def _without_settings(lexemes: Iterable[Lexeme]) -> Iterator[Lexeme]:
    """Binding patterns may follow a `WITH (...)`, and another may follow them."""
    depth, is_setting = 0, False
    for lexeme in lexemes:
        if not depth and lexeme.key in ("WITH", "USING"):
            is_setting = lexeme.key == "WITH"
        depth += (lexeme.key in ("(", "{")) - (lexeme.key in (")", "}"))
        if not is_setting:
            yield lexeme


def _called_devices(statements: Iterable[Syntax], devices: Iterable[str]) -> list[str]:
    clauses = (clause for each in only(CreateInput, statements) for clause in each.clauses)
    patterns = only(BindingPattern, (value for clause in clauses for value in clause.values))
    called = {each.interface.key for each in patterns}
    return [name for name in devices if name.casefold() in called]
