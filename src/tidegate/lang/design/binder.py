"""The designs of a program, bound beside its SQL."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

from tidegate.catalog import Catalog, Environment
from tidegate.catalog.built_in import ALARMS, BUILT_IN_STREAMS
from tidegate.catalog.design import Design, Flow
from tidegate.catalog.devices import ID
from tidegate.diagnostics import Diagnostic
from tidegate.lang.common.gathering import already_reported
from tidegate.lang.common.ordering import HasName, by_name, defined_twice, refuse_built_in_name
from tidegate.lang.common.syntax import Reference, Syntax, Word, only
from tidegate.lang.design.components.orchestration import Orchestration
from tidegate.lang.design.components.polling import poll_periodically, polled_devices
from tidegate.lang.design.context import DesignContext, Provenance
from tidegate.lang.design.device_rows import add_rows
from tidegate.lang.design.devices import Devices
from tidegate.lang.design.inputs import DesignInputs
from tidegate.lang.design.names import undeclared_stream
from tidegate.lang.design.processing import bind_created, bind_processing
from tidegate.lang.design.rules.lowering import address_requests
from tidegate.lang.design.rules.query_commands import lower_commands
from tidegate.lang.design.rules.rulebook import Rulebook
from tidegate.lang.design.streams import Streams
from tidegate.lang.design.syntax import (
    ComponentDefinition,
    DeviceDefinition,
    ProcessingStream,
    RuleDefinition,
    StreamDefinition,
)
from tidegate.lang.design.vocabulary import Vocabulary
from tidegate.lang.sql.context import UNKNOWN, Context
from tidegate.lang.sql.definitions import Derivation
from tidegate.lang.sql.syntax import CreateInput, View
from tidegate.plan.behaviour import Implementation
from tidegate.plan.nodes import Node, Plan, Scan

_Part = (
    DeviceDefinition | StreamDefinition | ProcessingStream | ComponentDefinition | RuleDefinition
)
"""These share their names with SQL's streams. Types, actions and params each have their own."""
_Kind = TypeVar("_Kind", bound=HasName)


class DesignBinder:
    """Types, devices and declared streams are bound at once; the rest waits for what it reads."""

    def __init__(
        self,
        statements: Sequence[Syntax],
        sql_streams: Mapping[str, View | CreateInput],
        sql: Context,
        environment: Environment,
        implementations: Mapping[str, Implementation],
    ) -> None:
        self._mistakes = mistakes = sql.mistakes
        self._implementations = implementations
        self._bound = {name.casefold() for name in environment.bound_inputs()}
        self._bound |= {x.name.key for x in only(CreateInput, sql_streams.values()) if x.settings}
        self._views: Mapping[str, Derivation] = {}
        self._unreadable = unreadable = {key for key in sql.streams if key not in sql_streams}
        self._parts = by_name([each for each in statements if isinstance(each, _Part)], mistakes)
        self._check_names(sql_streams)
        self._vocabulary = vocabulary = Vocabulary(statements, unreadable, mistakes)
        declared, inputs = self._all(StreamDefinition), DesignInputs(environment)
        devices = Devices(self._all(DeviceDefinition), declared, vocabulary, unreadable, mistakes)
        self._creators: dict[str, list[Word]] = {}
        for each in self._all(ProcessingStream).values():
            self._creators.setdefault(each.target.key, []).append(
                replace(each.name, span=each.target.span)
            )
        self._streams = Streams(declared, self._creators, devices.all, vocabulary, inputs, mistakes)
        add_rows(devices, self._streams, self._keys(), inputs, mistakes)
        self.inputs = inputs.declared
        self._context = context = DesignContext(sql, devices, environment.zone, implementations)
        context.polled = polled_devices(devices.all, sql.services, environment.bound_inputs())
        self._polls = poll_periodically(
            devices.all, self._all(ComponentDefinition).values(), context
        )
        self.devices = context.devices
        self._define_inputs()
        self._orchestration = Orchestration(self._all(ComponentDefinition), vocabulary, context)
        self._rulebook = Rulebook(self._all(RuleDefinition), context)

    def derivations(self, views: Mapping[str, Derivation]) -> dict[str, Derivation]:
        """Return those of the whole program."""
        processing = {
            key: Derivation(each.name, [each.source.stream], partial(self._process, each))
            for key, each in self._all(ProcessingStream).items()
        }
        created = {
            key: Derivation(
                self._parts[key].name,
                creators,
                partial(bind_created, self._streams.all[key], creators, self._context),
            )
            for key, creators in self._creators.items()
            if key in self._streams.all
        }
        self._views = views
        components = self._orchestration.derivations(views)
        return {**views, **processing, **created, **components, **self._rulebook.derivations()}

    def around_alarms(self, ordered: Sequence[Derivation]) -> Iterator[Derivation]:
        self._context.files = self._files()
        return self._rulebook.around_alarms(ordered)

    def completed(self, catalog: Catalog) -> Catalog:
        context, queried = self._context, dict(lower_commands(self._context))
        rules = self._rulebook.rules | {rule.name: rule for rule in queried}
        design = Design(
            self._vocabulary.types,
            context.devices,
            context.components,
            frozenset(context.in_sql),
            dict(self._flows()),
        )
        contracts = (c for component in context.components.values() for c in component.contracts)
        commands = [command for each in contracts for command in each.commands]
        commands += (command for rule in rules.values() for command in rule.commands)
        parts = [*self._orchestration.requests, *self._rulebook.requests, *queried.values()]
        requests = address_requests(parts, commands, context) if parts else None
        coded = {*context.in_sql, *self._implementations}
        missing = tuple(name for name in context.components if name not in coded)
        is_scheduled = any(rule.schedule for rule in rules.values())
        return replace(
            catalog,
            design=design,
            rules=rules,
            requests=requests,
            unimplemented=missing,
            polls=self._polls or (is_scheduled and not context.files),
        )

    def _files(self) -> tuple[Node, ...]:
        """Return the inputs that have a time and an end. Only inputs must be defined by now."""
        nodes = {name: each.node for name, each in self._context.sql.streams.values() if each.node}
        scans = (node for node in Plan(nodes).nodes if isinstance(node, Scan))
        return tuple(
            scan
            for scan in sorted(scans, key=lambda each: each.name)
            if scan.time and not scan.live and scan not in BUILT_IN_STREAMS.values()
            if not self._bound.isdisjoint([scan.name.casefold(), *scan.name.casefold().split(".")])
        )

    def _flows(self) -> Iterator[tuple[str, Flow]]:
        context, spelling = self._context, self._context.sql.spelling
        for view in self._views.values():
            reads = tuple(dict.fromkeys(map(spelling, view.reads)))
            yield spelling(view.name), Flow("SQL stream", reads)
        for key, creators in self._creators.items():
            yield self._streams.all[key].name, Flow("stream", tuple(map(spelling, creators)))
        for each in self._all(ProcessingStream).values():
            use = each.source
            component = context.device(use.component).name if use.component else None
            window, every = (context.length(x) if x else None for x in (each.window, each.every))
            read = (spelling(use.stream),)
            yield each.name.text, Flow("processing stream", read, component, window, every)

    def _all(self, kind: type[_Kind]) -> dict[str, _Kind]:
        return {each.name.key: each for each in only(kind, self._parts.values())}

    def _keys(self) -> dict[str, set[str]]:
        """Return the names by which each stream's rows are grouped, sampled or watched."""
        keys: defaultdict[str, set[str]] = defaultdict(set)
        for component in self._all(ComponentDefinition).values():
            for each in component.contracts:
                names = {x.parts[0].key for key in each.keys for x in only(Reference, key.walk())}
                names |= {key.span.text.casefold() for key in each.keys}  # As in `parking-lot`.
                for origin in filter(None, (each.origin, *each.sampled)):
                    keys[origin.name.key].update(names)
                periodic = [each.origin] if each.origin and each.period else []
                for held in (*periodic, *each.sampled, *each.pulled):
                    keys[held.name.key].add(ID)
        for rule in self._all(RuleDefinition).values():
            read = (name for key in rule.per for name in only(Reference, key.walk()))
            if rule.source:
                keys[rule.source.stream.key].update(p.key for name in read for p in name.parts)
        return keys

    def _check_names(self, sql_streams: Mapping[str, View | CreateInput]) -> None:
        for key, part in list(self._parts.items()):
            refuse_built_in_name(part.name, self._mistakes)
            other = sql_streams.get(key)
            is_context = isinstance(part, ComponentDefinition) and part.type
            if other and not (is_context and isinstance(other, View)):
                self._mistakes.add(defined_twice(part.name, other.name))
        own = sql_streams.get(ALARMS) or self._parts.get(ALARMS)
        if own and any(rule.kind == "alarm" for rule in self._all(RuleDefinition).values()):
            message = f"`{own.name.text}` is the built-in stream of this program's alarms"
            self._mistakes.add(
                Diagnostic("duplicate-name", message, own.name.span, "choose another name")
            )

    def _define_inputs(self) -> None:
        context = self._context
        for part in self._parts.values():
            if isinstance(part, DeviceDefinition | StreamDefinition | ProcessingStream):
                context.sql.define(part.name.text, UNKNOWN)
        for name, device in context.devices.items():
            if device.rows:
                context.define(name, device.rows, Provenance(device.columns, (name,)))
        for key, stream in self._streams.all.items():
            if stream.received and key not in self._creators:
                provenance = Provenance(stream.fields, stream.senders)
                context.define(stream.name, stream.received, provenance)

    def _process(self, written: ProcessingStream) -> None:
        name = written.target
        if name.key in self._unreadable:
            raise already_reported()
        if name.key not in self._streams.all:
            raise undeclared_stream(name, [stream.name for stream in self._streams.all.values()])
        bind_processing(written, self._streams.all[name.key], self._context)
