"""Binding a program's outputs: its bare SELECTs, its sinks, and the streams that settings name."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from tidegate.catalog import Catalog
from tidegate.catalog.built_in import ACTIONS, ALARMS, BUILT_IN_STREAMS
from tidegate.connectors import OutputSettings
from tidegate.connectors.registry import output_model
from tidegate.connectors.settings import MessageOutput
from tidegate.diagnostics import Mistakes, Span, did_you_mean, mistake, placed
from tidegate.plan.builder.streaming import changes_of, is_windowed, key_of
from tidegate.plan.names import spelling
from tidegate.plan.nodes import Node
from tidegate.project.program import STANDARD_STREAM, Destination
from tidegate.project.settings.layers import (
    Layer,
    Table,
    base_of,
    levels_for,
    merged,
    place_in,
    stacked,
    with_clause,
)
from tidegate.project.settings.overriding import without_overridden
from tidegate.project.settings.secrets import Secrets
from tidegate.project.settings.validation import validated


def bind_outputs(
    catalog: Catalog,
    tables: Sequence[Table],
    flags: Sequence[tuple[str | None, str]],
    secrets: Secrets,
    *,
    whole_project: bool,
) -> tuple[Destination, ...]:
    """`whole_project` is false where `tables` may speak of files that were not loaded."""
    queries = _named_queries(catalog)
    sinks = {sink.name: sink for sink in catalog.sinks}
    nodes = {**queries, **{name: sink.node for name, sink in sinks.items()}}
    nodes |= catalog.decisions
    nodes |= {name: node for name, node in catalog.streams.items() if name not in nodes}
    nodes |= {name: catalog.stream(name) for name in BUILT_IN_STREAMS if not spelling(name, nodes)}
    asked = [*(name for name, _ in flags if name), *(name for table in tables for name in table)]
    rules = (spelling(name, catalog.rules) for name in asked if not spelling(name, nodes))
    nodes |= {rule: catalog.decided_by(rule) for rule in rules if rule}
    names = list(dict.fromkeys([*nodes, *catalog.rules]))
    mistakes = Mistakes()
    flagged: Table = {}
    for name, url in flags:
        with mistakes.gathered():
            known = _known(name, names, None) if name else _only(queries, url)
            flagged.setdefault(known, []).append(Layer({"url": url}))
    for table in tables if whole_project else ():
        for name, layers in table.items():
            with mistakes.gathered():
                _known(name, names, layers[0].place(()) if layers else None)
    destinations: list[Destination] = []
    for name, node in nodes.items():
        levels = levels_for(name, [*tables, flagged])
        if name in sinks:
            levels.insert(0, with_clause(sinks[name].settings, sinks[name].span))
        elif name in queries:
            levels.insert(0, [Layer({"url": STANDARD_STREAM})])
        if levels:
            with mistakes.gathered(sinks[name].span if name in sinks else None):
                own = list(_destinations(name, node, levels, secrets))
                destinations += _kept_current(own, catalog.relations.get(node))
    mistakes.raise_any()
    if not destinations:
        printed = OutputSettings(url=STANDARD_STREAM)
        return tuple(Destination(name, catalog.stream(name), printed) for name in _decided(catalog))
    if any(url == STANDARD_STREAM for _, url in flags):
        return tuple(
            replace(each, settings=None) if each.printed and each.name not in flagged else each
            for each in destinations
        )
    return tuple(destinations)


def _kept_current(destinations: list[Destination], relation: Node | None) -> list[Destination]:
    """Have a database hold a relation as it stands, or a window's if it is given a key.

    A stream is computed once, so its other destinations then get the changes too.
    """
    if relation is None:
        return destinations
    from tidegate.connectors.databases.settings import TableOutput
    from tidegate.formats.templates import field_named

    tables = [each.settings for each in destinations if isinstance(each.settings, TableOutput)]
    given = next((table.key for table in tables if table.key), ())
    if not tables or (is_windowed(relation) and not given):
        return destinations
    key = tuple(field_named(name, relation.schema).name for name in given) or key_of(relation) or ()
    changes = changes_of(relation, key or None)
    return [
        replace(each, node=changes, settings=each.settings.for_changes(key))
        if isinstance(each.settings, TableOutput)
        else replace(each, node=changes)
        for each in destinations
    ]


def _decided(catalog: Catalog) -> Iterator[str]:
    """Yield the built-in streams that a program's rules and controllers fill."""
    if any(rule.kind == "alarm" for rule in catalog.rules.values()):
        yield ALARMS
    if catalog.requests is not None:
        yield ACTIONS


def _named_queries(catalog: Catalog) -> dict[str, Node]:
    taken = [name.casefold() for name in (*catalog.streams, *(sink.name for sink in catalog.sinks))]
    stem = "result"
    while any(name.rstrip("0123456789") == stem for name in taken):
        stem += "_"
    if len(catalog.queries) == 1:
        return {stem: catalog.queries[0]}
    return {f"{stem}{number}": node for number, node in enumerate(catalog.queries, 1)}


def _known(name: str, names: Sequence[str], span: Span | None) -> str:
    if (found := spelling(name, names)) is None:
        hint = did_you_mean(name, names) or f"the outputs are {', '.join(names)}"
        raise mistake("unknown-stream", f"there is no stream `{name}` to write", span, hint)
    return found


def _only(queries: Mapping[str, Node], url: str) -> str:
    if len(queries) != 1:
        raise mistake(
            "bad-option",
            f"--output {url} does not say what to write",
            hint=f"use --output NAME={url}",
        )
    return next(iter(queries))


def _destinations(
    name: str, node: Node, levels: list[list[Layer]], secrets: Secrets
) -> Iterator[Destination]:
    for layers in stacked(*levels):
        with placed(span := place_in(layers, "url")):
            model = output_model({"url": secrets.filled(merged(layers).get("url"), span)})
        stack = without_overridden(layers, model.model_fields)
        settings = validated(model, (Layer({"url": STANDARD_STREAM}), *stack), secrets)
        if "url" not in merged(stack):
            raise mistake(
                "unbound-output",
                f"`{name}` has nowhere to go",
                stack[-1].place(()) if stack else None,
                f"give it a `url`, or use --output {name}=FILE",
            )
        if isinstance(settings, MessageOutput):
            from tidegate.formats.payloads import Payloads

            with placed(place_in(stack, "payload") or place_in(stack, "format")):
                Payloads(settings.payload, node.schema, "UTC", settings.format)
        yield Destination(name, node, settings, base_of(stack), place_in(stack, "url"))
