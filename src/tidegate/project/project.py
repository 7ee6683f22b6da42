"""A project: programs, Python functions and settings, loaded and ready to compile."""

import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import Any, Self
from zoneinfo import ZoneInfo, available_timezones

from tidegate.diagnostics import (
    Diagnostic,
    Mistakes,
    ProgramError,
    Source,
    TidegateError,
    did_you_mean,
    mistake,
)
from tidegate.functions import FunctionRegistry
from tidegate.functions.python_source import span_of
from tidegate.lang.sql import compile_program, parse_sql
from tidegate.plan.types import Schema
from tidegate.project.files import find_files, read_source
from tidegate.project.inputs import Learnt, ProjectEnvironment, empty_input
from tidegate.project.layers import Layer, Table
from tidegate.project.names import spelling
from tidegate.project.options import Options
from tidegate.project.outputs import bind_outputs
from tidegate.project.params import constant
from tidegate.project.program import STANDARD_STREAM, Binding, Program
from tidegate.project.python_files import functions_in
from tidegate.project.secrets import Secrets
from tidegate.project.settings_file import Section, read_sections
from tidegate.project.sources import InMemory
from tidegate.project.user_functions import definition


class Project:
    def __init__(
        self,
        options: Options,
        sql: Sequence[Source] = (),
        functions: Iterable[Callable[..., Any]] = (),
        settings: Path | None = None,
        *,
        files: Sequence[Path] = (),
        whole: bool = False,
    ) -> None:
        """`whole` says that these are all the programs that the settings are meant for."""
        self.options = options
        self.files = files
        self.secrets = Secrets()
        self._whole = whole
        self._learnt = Learnt()
        self._mistakes = Mistakes()
        self._statements = []
        self._functions = FunctionRegistry.built_in()
        self._sections: list[Section] = []
        self._zone = "UTC"
        blocking = Mistakes()
        for source in sql:
            with blocking.gathered():
                self._statements += parse_sql(source)
        for function in dict.fromkeys(functions):
            with blocking.gathered(span_of(function)):
                self._functions.add(definition(function))
        with blocking.gathered():
            self._sections = read_sections(settings, options.profile, self._mistakes)
            self._zone = self._time_zone()
        if blocking.diagnostics:
            self._raise_with(blocking)
        self._text = "\n".join(source.text for source in sql)

    @classmethod
    def of_query(
        cls,
        query: str,
        options: Options,
        functions: Iterable[Callable[..., Any]] = (),
        settings: Path | None = None,
    ) -> Self:
        return cls(options, [Source("query", query)], functions, settings)

    @classmethod
    def load(
        cls, paths: Sequence[Path], options: Options, functions: Iterable[Callable[..., Any]] = ()
    ) -> Self:
        files = find_files(paths)
        mistakes = Mistakes()
        sql, defined = [], list(functions)
        for path in files.sql:
            with mistakes.gathered():
                sql.append(read_source(path))
        for path in files.python:
            with mistakes.gathered():
                defined += functions_in(path)
        mistakes.raise_any()
        return cls(
            options,
            sql,
            defined,
            files.settings,
            files=[*files.sql, *files.python, *filter(None, [files.settings])],
            whole=any(path.is_dir() for path in paths),
        )

    def with_inputs(self, inputs: Sequence[tuple[str, object]]) -> Self:
        """Return the same project with these inputs in the place of those of their names."""
        names = [name for name, _ in inputs]
        kept = [(name, url) for name, url in self.options.inputs if not spelling(name, names)]
        project = copy(self)
        project.options = replace(self.options, inputs=[*kept, *inputs])
        project._learnt = Learnt()
        return project

    def compile(self) -> Program:
        """Check the program against its settings, and raise every mistake in either."""
        params = {name: value for each in self._sections for name, value in each.params.items()}
        params = {
            name.casefold(): value for name, value in (params | dict(self.options.params)).items()
        }
        tables, strays = self._input_tables()
        environment = ProjectEnvironment(
            functions=self._functions,
            params={name: constant(name, value, self._zone) for name, value in params.items()},
            zone=self._zone,
            tables=tables,
            options=self.options,
            secrets=self.secrets,
            learnt=self._learnt,
        )
        mistakes = environment.mistakes
        with mistakes.gathered():
            catalog = compile_program(self._statements, environment)
            for name in environment.bound_inputs():
                if not spelling(name, catalog.inputs):
                    raise mistake(
                        "not-an-input",
                        f"`{name}` is computed by the program, so it cannot be given an input",
                        hint=f"to write it, use --output {name}=FILE",
                    )
            for unused in environment.times.unused():
                mistakes.add(unused)
            # A query typed in a project's folder must not replace the project's results.
            tables = [section.outputs for section in self._sections if self.files]
            destinations = bind_outputs(
                catalog, tables, self.options.outputs, self.secrets, whole_project=self._whole
            )
        empty = [name for name, schema in self._learnt.schemas.items() if not schema]
        if mistakes.diagnostics and empty:
            raise ProgramError(map(empty_input, empty))
        for unused in self._unused_params(environment.bindings):
            mistakes.add(unused)
        for name, layers in strays.items():
            mistakes.add(_stray_input(name, layers, self._learnt.sources))
        self._raise_with(mistakes)
        bindings = tuple(environment.bindings)
        _require_one_reader_of_stdin(bindings)
        return Program(catalog, self._zone, bindings, destinations)

    def widen(self, binding: Binding, schema: Schema) -> None:
        """Take note of an input's wider columns, for the next compilation."""
        known = self._learnt.schemas[binding.stream]
        own = (name for name in schema.names if name in known or name not in binding.schema)
        self._learnt.widen(binding.stream, schema.select(own))

    @contextmanager
    def discreet(self) -> Iterator[None]:
        """Take the secrets out of whatever error leaves the block."""
        try:
            yield
        except TidegateError as error:
            error.diagnostics = tuple(map(self.secrets.hidden_in, error.diagnostics))
            error.args = (error.diagnostics,)
            raise

    def close(self) -> None:
        for sources in self._learnt.sources.values():
            for source in sources:
                source.close()

    def _raise_with(self, mistakes: Mistakes) -> None:
        for diagnostic in self._mistakes.diagnostics:
            mistakes.add(diagnostic)
        with self.discreet():
            mistakes.raise_any()

    def _input_tables(self) -> tuple[list[Table], Table]:
        """Return the levels of input bindings, and those that should be in use but are not.

        A lone file or query leaves alone the inputs of the rest of its project.
        """
        flagged = _flagged(self.options.inputs)
        written = [name or "" for name, _ in self.options.outputs]
        written += (name for section in self._sections for name in section.outputs)
        tables: list[Table] = []
        strays: Table = {}
        for table in (*(section.inputs for section in self._sections), flagged):
            used = {n: table[n] for n in table if self._mentions(n) or spelling(n, written)}
            if table is flagged and not (self.files and self._text):
                used = table
            if table is flagged or self._whole:
                strays |= {name: table[name] for name in table if name not in used}
            tables.append(used)
        return tables, strays

    def _unused_params(self, bindings: Sequence[Binding]) -> Iterator[Diagnostic]:
        """A misspelt name would leave a default of the settings in force."""
        defaults = [name for section in self._sections for name in section.params]
        others = " ".join([*defaults, *(each.source.settings.where or "" for each in bindings)])
        for name in self.options.params if defaults else ():
            if not self._mentions(name, others):
                hint = did_you_mean(name, defaults) or f"its parameters are {', '.join(defaults)}"
                message = f"the program has no parameter `{name}`"
                yield Diagnostic("unknown-parameter", message, hint=hint)

    def _mentions(self, name: str, more_text: str = "") -> bool:
        text = f"{self._text} {more_text}"
        return re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text, re.IGNORECASE) is not None

    def _time_zone(self) -> str:
        layers = [section.timezone for section in self._sections if section.timezone]
        if self.options.timezone:
            layers.append(Layer({"timezone": self.options.timezone}))
        if not layers:
            return "UTC"
        span = layers[-1].place(("timezone",))
        name = str(self.secrets.filled(layers[-1].values["timezone"], span))
        try:
            return ZoneInfo(name).key
        except (KeyError, ValueError, OSError):
            hint = did_you_mean(name, available_timezones()) or 'use a name such as "Europe/London"'
            raise mistake("bad-setting", f"there is no time zone `{name}`", span, hint) from None


def _flagged(inputs: Sequence[tuple[str, object]]) -> Table:
    table: Table = {}
    for name, given in inputs:
        url = os.fspath(given) if isinstance(given, str | os.PathLike) else InMemory(given)
        table.setdefault(spelling(name, table) or name, []).append(Layer({"url": url}))
    return table


def _stray_input(name: str, layers: list[Layer], known: Collection[str]) -> Diagnostic:
    hint = did_you_mean(name, known) or f"its inputs are {', '.join(known) or 'none'}"
    span = layers[0].place(()) if layers else None
    return Diagnostic("unknown-stream", f"the program has no input `{name}`", span, hint)


def _require_one_reader_of_stdin(bindings: Sequence[Binding]) -> None:
    readers = [each.stream for each in bindings if each.source.settings.url == STANDARD_STREAM]
    if len(readers) > 1:
        raise mistake(
            "bad-setting",
            f"`{readers[0]}` and `{readers[1]}` both read standard input",
            hint="give one of them a file",
        )
