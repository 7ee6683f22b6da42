"""What a project's flows add to its compilation: checks, bindings, and rows for their rules."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from tidegate.catalog import Catalog
from tidegate.catalog.built_in import ACTIONS
from tidegate.catalog.devices import LAST_CLEARING, Device
from tidegate.diagnostics import Diagnostic, Mistakes
from tidegate.functions.calls import call
from tidegate.functions.literals import text
from tidegate.lang.common.syntax import Syntax, only
from tidegate.lang.flow.kinds import guarded, misfits
from tidegate.lang.flow.nodes.services import ASKED
from tidegate.lang.flow.parsing import Flow
from tidegate.lang.flow.parts import FlowNode
from tidegate.lang.flow.places import FlowFile, Place, Spelt, pointer
from tidegate.lang.sql.context import Context
from tidegate.lang.sql.definitions import Derivation
from tidegate.lang.sql.references import streams_read
from tidegate.lang.sql.relations.syntax import WindowDefinition
from tidegate.lang.sql.syntax import (
    CreateFunction,
    CreateModel,
    CreateSink,
    CreateTemplate,
    Query,
    View,
)
from tidegate.plan import builder
from tidegate.plan.expressions import Literal
from tidegate.plan.nodes import Node
from tidegate.plan.types import INT
from tidegate.project.files import DRAFTS
from tidegate.project.flows.ends import check_output, layer_of, split_jobs
from tidegate.project.flows.recalling import recalled
from tidegate.project.options import Options
from tidegate.project.settings.file import Section
from tidegate.project.settings.layers import Table
from tidegate.project.settings.secrets import Secrets

_Shared = CreateFunction | CreateTemplate | WindowDefinition
"""What a query can use without reading it as a stream."""
_HINTS = {
    "no-time-column": "give the input a `time`, and keep that column in the nodes before this one",
}
"""In the place of those that speak of SQL."""


class Flows:
    """It watches each compilation, and keeps what the last one knew, whether or not that failed."""

    def __init__(self, flows: Sequence[Flow], statements: Sequence[Syntax]) -> None:
        self.flows, self._statements = flows, statements
        self.nodes = [node for flow in flows for node in flow.nodes]
        self.context: Context | None = None
        self.devices: Mapping[str, Device] = {}
        self._read: set[str] = set()
        self._sections: Sequence[Section] = ()

    def supervise(
        self,
        derivations: dict[str, Derivation],
        context: Context,
        devices: Mapping[str, Device],
        *,
        may_recall: bool = False,
    ) -> None:
        """`may_recall` where it is only a check, and no Python function can have changed."""
        self.context, self.devices = context, devices
        ends = (
            each for each in self._statements if isinstance(each, CreateSink | CreateModel | Query)
        )
        self._read = {name.key for each in ends for name in streams_read(each)}
        self._read.update(name.key for each in derivations.values() for name in each.reads)
        if may_recall:
            self._recall(derivations, context)
        for node in self.nodes:
            if node.wires_in and (own := derivations.get(node.name.key)) and not node.is_broken:
                derivations[node.name.key] = guarded(own, node, context)

    def _recall(self, derivations: dict[str, Derivation], context: Context) -> None:
        shared = (x for x in self._statements if isinstance(x, _Shared))
        texts = "\0".join(each.span.text for each in shared)
        surroundings = texts, frozenset(context.params.items())
        drafts = {str(path) for path in DRAFTS.get()}
        for view in only(View, self._statements):
            source, own = view.span.source, derivations.get(view.name.key)
            if (
                own
                and own.name.span is view.name.span
                and isinstance(source, Spelt)
                and source.name in drafts
            ):
                derivations[view.name.key] = recalled(own, view, context, surroundings)

    @property
    def actions(self) -> Table:
        """The bindings of the outputs that rules are wired to."""
        return {n.name.text: [layer_of(n)] for n in self.nodes if n.is_output and n.acts}

    @property
    def services(self) -> Table:
        callers = (node for node in self.nodes if node.type and node.type.name == "service")
        return {node.name.text: [layer_of(node)] for node in callers}

    def overridden(self, node: FlowNode) -> list[str]:
        """Return the settings of a node that tidegate.toml gives in its place."""
        tables = (t for x in self._sections for t in (x.inputs, x.outputs, x.actions, x.services))
        own = (x for table in tables for key, x in table.items() if key.casefold() == node.name.key)
        return sorted({key for layers in own for layer in layers for key in layer.values})

    def completed(self, catalog: Catalog) -> Catalog:
        decisions, devices = {}, dict(catalog.design.devices)
        for name in self.actions:
            first, *_ = methods = devices[name].methods
            spare = replace(first, name=LAST_CLEARING)
            devices[name] = replace(devices[name], methods=(*methods, spare))
        for node in self.nodes:
            name = node.name.text
            if name in catalog.rules:
                decisions[name] = catalog.decided_by(name)
            elif node.acts:
                decisions[name] = _actions_of(node, catalog)
        inner = {node.name.text + ASKED for node in self.nodes}
        streams = {name: rows for name, rows in catalog.streams.items() if name not in inner}
        flows = {name: each for name, each in catalog.design.flows.items() if name not in inner}
        for name in flows.keys() & {x.name.text for x in self.nodes if not x.refers_to}:
            reads = catalog.design.flows.get(name + ASKED, flows[name]).reads
            flows[name] = replace(flows[name], kind="node of a flow", reads=reads)
        design = replace(catalog.design, devices=devices, flows=flows)
        return replace(catalog, streams=streams, decisions=decisions, design=design)

    def check(
        self, mistakes: Mistakes, sections: Sequence[Section], options: Options, secrets: Secrets
    ) -> None:
        """Add the mistakes that no statement shows, and reword those that speak of SQL."""
        self._sections = sections
        given = [name for each in sections for name in (*each.outputs, *each.actions)]
        given += (*options.actions, *(name or "" for name, _ in options.outputs))
        bound = {name.partition(".")[0].casefold() for name in given}
        for diagnostic in self._dead_ends(bound, asked=bool(options.outputs or options.training)):
            mistakes.add(diagnostic)
        inputs = [name for each in sections for name in each.inputs]
        moved = {name.casefold() for name in (*bound, *inputs, *(n for n, _ in options.inputs))}
        for flow in self.flows:
            own = [node for node in flow.nodes if node.name.key not in moved and not node.is_broken]
            for diagnostic in split_jobs(own, Path(flow.file.name).parent):
                mistakes.add(diagnostic)
            for node in own:
                if self.context and node.is_output:
                    check_output(node, self.context, secrets, mistakes)
        mistakes.diagnostics = list(dict.fromkeys(map(self._reworded, mistakes.diagnostics)))

    def _reworded(self, diagnostic: Diagnostic) -> Diagnostic:
        if not isinstance(place := diagnostic.span, Place):
            return diagnostic
        if diagnostic.code == "undeclared-columns" and isinstance(place.source, FlowFile):
            columns = place.source.place((*place.path[:2], "settings", "columns"))
            hint = "list them, or look at samples in the workbench or with `tidegate preview URL`"
            return Diagnostic("missing-setting", "`columns` is not filled in", columns, hint)
        if diagnostic.code == "changing-relation" and self.context:
            # A node that gives no rows has no derivation in which to check its wires first.
            own = (node for node in self.nodes if node.path == place.path[:2])
            return next((x for node in own for x in misfits(node, self.context)), diagnostic)
        return replace(diagnostic, hint=_HINTS.get(diagnostic.code, diagnostic.hint))

    def _dead_ends(self, bound: Collection[str], *, asked: bool) -> Iterator[Diagnostic]:
        """Whoever names the outputs that they want may leave the other branches unfinished."""
        for node in self.nodes:
            type_, name = node.type, node.name
            if not (type_ and type_.outputs) or type_.name == "alarm" or node.wires_out:
                continue
            acts, is_loose = type_.outputs[0].gives == "action", type_.inputs and not node.wires_in
            is_read = name.key in self._read and name.key != str(node.refers_to).casefold()
            if not is_loose and (acts or not (asked or is_read or name.key in bound)):
                end = "an output or an action" if acts else "an output or a rule"
                span = pointer(node.speller.file, (*node.path, "outputs", type_.outputs[0].name))
                message = f"`{name.text}` leads nowhere"
                yield Diagnostic("dead-end", message, span, f"wire it on to {end}, or remove it")


def _actions_of(node: FlowNode, catalog: Catalog) -> Node:
    device = text(str(node.name.text if node.is_output else node.settings["device"]).lower())
    rules = [wire.source.name.text for wire in node.wires_in]
    rows = catalog.rows_of(rules, ACTIONS)
    commanded = call("split_part", call("lower", rows.column("target")), text("/"), Literal(1, INT))
    tests = [call("=", commanded, device)]
    if not node.is_output:
        method = text(str(node.settings["method"]).lower())
        tests.append(call("=", call("lower", rows.column("action")), method))
    return builder.where(rows, tests, span=node.name.span)
