"""Binding a program's inputs: their sources, their columns and their time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce

from tidegate.catalog import Catalog, InputDeclaration, InputShape
from tidegate.diagnostics import Diagnostic, Mistakes, mistake
from tidegate.formats.durations import parse_duration
from tidegate.functions import FunctionRegistry
from tidegate.functions.casts import common_type
from tidegate.plan.expressions import Literal
from tidegate.plan.names import spelling
from tidegate.plan.types import STRING, Schema
from tidegate.project.inputs.design_files import DesignSource
from tidegate.project.inputs.in_use import stray_input
from tidegate.project.inputs.live import ARRIVAL_DELAY, DEFAULT_DELAY, live_shape, stacks_for
from tidegate.project.inputs.sources import InputSource
from tidegate.project.inputs.time_column import TimeColumns, column_named
from tidegate.project.inputs.where import bind_where
from tidegate.project.options import Options
from tidegate.project.program import Binding
from tidegate.project.settings.layers import Layer, Table, levels_for, stacked, with_clause
from tidegate.project.settings.secrets import Secrets


@dataclass
class Learnt:
    """What outlasts one compilation: a pipe opens once, and inferred types only widen."""

    sources: dict[str, list[InputSource]] = field(default_factory=dict)
    schemas: dict[str, Schema] = field(default_factory=dict)

    def widen(self, stream: str, schema: Schema) -> None:
        self.schemas[stream] = _covering(self.schemas[stream], schema)


class ProjectEnvironment:
    """Answers the questions of one compilation, and gathers the bindings that it settles."""

    def __init__(
        self,
        *,
        functions: FunctionRegistry,
        params: Mapping[str, Literal],
        zone: str,
        tables: Sequence[Table],
        options: Options,
        secrets: Secrets,
        learnt: Learnt,
        mistakes: Mistakes,
    ) -> None:
        self.functions, self.params, self.zone = functions, params, zone
        self.bindings: list[Binding] = []
        self.times = TimeColumns(options.times)
        self.mistakes = mistakes
        """Those that leave an input's columns known, so that its queries can still be checked."""
        self._tables, self._options = tables, options
        self._secrets, self._learnt = secrets, learnt

    def bound_inputs(self) -> Sequence[str]:
        names = {name.casefold(): name for table in self._tables for name in table}
        return list(names.values())

    def describe(self, declaration: InputDeclaration) -> InputShape:
        sources: list[InputSource] = []
        with self.mistakes.gathered(declaration.span):
            sources = self._sources(declaration)
        if not sources and declaration.schema is None:
            self.mistakes.raise_any()
        timed = next((source for source in sources if source.settings.time), None)
        setting, span = (timed.settings.time, timed.place("time")) if timed else (None, None)
        if declaration.as_table and not setting and self._are_tables(declaration, sources):
            declaration = replace(declaration, schema=declaration.as_table, time_column=None)
        schema = declaration.schema or self._inferred(declaration, sources, setting)
        shape = InputShape(schema, self.times.choose(declaration, schema, setting, span))
        shape = live_shape(declaration, shape, sources)
        for number, source in enumerate(sources, 1):
            # A live feed's history and cursors go by its name, which a second must not change.
            is_first = len(sources) == 1 or (number == 1 and source.live)
            feed = declaration.name if is_first else f"{declaration.name}#{number}"
            with self.mistakes.gathered(declaration.span):
                binding = self._binding(feed, declaration, shape, source)
                if isinstance(source, DesignSource) and declaration.time_column:
                    self._find_time(source)
                self.bindings.append(binding)
        return shape

    def check_use(self, catalog: Catalog) -> None:
        """Record the mistake of each binding and each `--time` that the program has no use for."""
        for name in self.bound_inputs():
            if not spelling(name, catalog.inputs):
                layers = levels_for(name, self._tables)[0]
                self.mistakes.add(_not_an_input(name, layers, catalog))
        for unused in self.times.unused():
            self.mistakes.add(unused)

    def _sources(self, declaration: InputDeclaration) -> list[InputSource]:
        name = declaration.name
        if name not in self._learnt.sources:
            written = with_clause(declaration.settings, declaration.span)
            mistakes, sources = Mistakes(), []
            stacks = stacked(written, *levels_for(name, self._tables))
            for stack in stacks_for(declaration, stacks, self._options):
                with mistakes.gathered():
                    sources.append(
                        DesignSource(declaration, stack, self.zone, self._secrets)
                        if declaration.optional
                        else InputSource(name, stack, self.zone, self._secrets)
                    )
            mistakes.raise_any()
            self._learnt.sources[name] = sources
        return self._learnt.sources[name]

    def _are_tables(self, declaration: InputDeclaration, sources: list[InputSource]) -> bool:
        files = [each for each in sources if isinstance(each, DesignSource) and each.bound]
        if not files or self.times.named(declaration.name) or self._options.virtual:
            return False
        return all(each.lacks_all([*declaration.sparse, *self.times.bare]) for each in files)

    def _find_time(self, source: DesignSource) -> None:
        """Say which field holds the time of a design's input. Made-up rows use its own."""
        if self._options.virtual or self._options.simulated or not source.bound:
            return
        if named := self.times.named(source.name):
            source.read_time_from(named)
        elif self.times.bare and source.live:
            source.read_time_from(self.times.take(self.times.bare[-1]))
        elif self.times.bare and (flagged := self.times.among(source.reader.infer())):
            source.time_field = flagged
        elif source.settings.time:
            source.read_time_from(source.settings.time)

    def _inferred(
        self, declaration: InputDeclaration, sources: list[InputSource], setting: str | None
    ) -> Schema:
        name = declaration.name
        if not all(source.bound for source in sources):
            raise mistake(
                "unbound-input",
                f"`{name}` has no declared columns, and no file to learn them from",
                declaration.span,
                f"list its columns, or give it a file with --input {name}=FILE",
            )
        if name not in self._learnt.schemas:
            hints = self.times.candidates(declaration, setting)
            schemas = (source.infer(hints, self._options.listener) for source in sources)
            self._learnt.schemas[name] = reduce(_covering, schemas)
        return self._learnt.schemas[name]

    def _binding(
        self, feed: str, declaration: InputDeclaration, shape: InputShape, source: InputSource
    ) -> Binding:
        complete = not (declaration.schema or source.settings.fields or source.stands_in_for_live)
        where, fields = bind_where(
            source, shape.schema, self.functions, self.params, complete=complete
        )
        return Binding(
            feed=feed,
            stream=declaration.name,
            source=source,
            schema=shape.schema + fields,
            declaration=declaration,
            declared=source.live or declaration.schema is not None,
            time_column=shape.time_column,
            timed_by_arrival=source.live and shape.timed_by_arrival,
            delay=self._delay(declaration, shape, source),
            where=where,
            not_null=declaration.not_null,
            duplicate_key=_duplicate_key(declaration.name, shape, source),
        )

    def _delay(
        self, declaration: InputDeclaration, shape: InputShape, source: InputSource
    ) -> int | None:
        setting = source.settings.delay
        delay = declaration.delay if setting is None else parse_duration(setting)
        if source.live or self._options.order == "arrival":
            usual = ARRIVAL_DELAY if source.live and shape.timed_by_arrival else DEFAULT_DELAY
            return usual if delay is None else delay
        return None if self._options.order == "time" or source.stands_in_for_live else delay


def _not_an_input(name: str, layers: Sequence[Layer], catalog: Catalog) -> Diagnostic:
    if not spelling(name, catalog.streams):
        return stray_input(name, layers, catalog.inputs)
    message = f"`{name}` is computed by the program, so it cannot be given an input"
    return Diagnostic("not-an-input", message, hint=f"to write it, use --output {name}=FILE")


def empty_input(name: str) -> Diagnostic:
    message = f"`{name}` is empty, or has no readable record, so its columns cannot be inferred"
    hint = "declare them with CREATE STREAM; a run then says why any record is rejected"
    return Diagnostic("empty-input", message, hint=hint)


def fed_by_hand(binding: Binding) -> Binding:
    """Rows that are handed in come once, as they do from a live input."""
    delay = DEFAULT_DELAY if binding.delay is None else binding.delay
    return replace(binding, feed=binding.stream, fed=True, declared=True, delay=delay)


def _duplicate_key(stream: str, shape: InputShape, source: InputSource) -> tuple[str, ...] | None:
    key, span = source.settings.drop_duplicates, source.place("drop_duplicates")
    if not key:
        return None
    if shape.time_column is None:
        raise mistake(
            "bad-setting",
            f"`drop_duplicates` needs a time column, and `{stream}` has none",
            span,
            "name one with `time`, or use SELECT DISTINCT",
        )
    names = shape.schema.names if key is True else key
    return tuple(column_named(name, shape.schema, stream, span) for name in names)


def _covering(first: Schema, second: Schema) -> Schema:
    """Return the columns of both, each with a type that holds the values of either."""
    types = dict(first.types)
    for column in second:
        known = first.find(column.name) or column
        types[known.name] = common_type(known.type, column.type) or STRING
    return Schema.of(types.items())
