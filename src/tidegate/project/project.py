"""A project: programs, Python code and settings, loaded and ready to compile."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from copy import copy
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from tidegate.catalog.design import Design
from tidegate.diagnostics import (
    Diagnostic,
    Mistakes,
    ProgramError,
    Source,
    did_you_mean,
)
from tidegate.functions import FunctionRegistry
from tidegate.functions.python.source import span_of
from tidegate.lang.program import compile_program, program_params
from tidegate.plan.behaviour import Implementation
from tidegate.plan.names import spelling
from tidegate.plan.types import Schema
from tidegate.project.binding import bind_program
from tidegate.project.files import find_files, read_source
from tidegate.project.inputs.environment import Learnt, ProjectEnvironment, empty_input
from tidegate.project.inputs.in_use import (
    input_tables,
    require_one_reader_of_stdin,
    stray_input,
)
from tidegate.project.options import Options
from tidegate.project.params import constant
from tidegate.project.program import Binding, Program
from tidegate.project.python.decorators import definition
from tidegate.project.python.files import PythonFiles
from tidegate.project.settings.file import Section, read_sections, time_zone
from tidegate.project.settings.layers import Table
from tidegate.project.settings.secrets import Secrets
from tidegate.project.texts import mentions, parse_texts

if TYPE_CHECKING:
    from tidegate.project.flows.flows import Flows


class Project:
    def __init__(
        self,
        options: Options,
        sources: Sequence[Source] = (),
        functions: Iterable[Callable[..., Any]] = (),
        settings: Path | None = None,
        *,
        python: PythonFiles | None = None,
        files: Sequence[Path] = (),
        whole: bool = False,
    ) -> None:
        """`whole` says that these are all the programs that the settings are meant for."""
        self.options = options
        self.python = python or PythonFiles()
        self.secrets = Secrets()
        self.whole = whole and not options.training
        self._learnt = Learnt()
        self._mistakes = Mistakes()
        self._functions = FunctionRegistry.built_in()
        self.sections: list[Section] = []
        self._zone = "UTC"
        blocking = Mistakes()
        self.texts = parse_texts(sources, blocking, training=options.training)
        self.sources, self.statements = self.texts.sources, self.texts.statements
        self.files = [*files, *(Path(included.name) for included in self.sources[len(sources) :])]
        self.models = list(dict.fromkeys(Path(each.name) for each in self.texts.models))
        self.files += self.models if self.files else ()
        functions = dict.fromkeys(functions)
        self._has_python_functions = bool(functions)
        for function in functions:
            with blocking.gathered(span_of(function)):
                self._functions.add(definition(function))
        with blocking.gathered():
            self.sections = read_sections(settings, options.profile, self._mistakes)
            self._zone = time_zone(self.sections, options.timezone, self.secrets)
        if blocking.diagnostics:
            self._raise_with(blocking)
        self._text = "\n".join(source.text for source in self.sources)
        self.flows: Flows | None = None
        if self.texts.flows:
            from tidegate.project.flows import flows

            self.flows = flows.Flows(self.texts.flows, self.statements)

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
        cls,
        paths: Sequence[Path],
        options: Options,
        functions: Iterable[Callable[..., Any]] = (),
        *,
        python: bool = True,
    ) -> Self:
        """Without `python`, none of its .py files is run."""
        files = find_files(paths)
        code = PythonFiles(files.python, [path if path.is_dir() else path.parent for path in paths])
        mistakes = Mistakes()
        sources, defined = [], list(functions)
        for path in files.texts:
            with mistakes.gathered():
                sources.append(read_source(path))
        with mistakes.gathered():
            defined += code.functions() if python else ()
        mistakes.raise_any()
        return cls(
            options,
            sources,
            defined,
            files.settings,
            python=code,
            files=[*files.texts, *files.python, *filter(None, [files.settings])],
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

    def design(self) -> Design:
        """Check the designs and the SQL, whatever state the code and the bindings are in."""
        environment, _ = self._environment()
        with self.discreet():
            return compile_program(self.texts.statements, environment).design

    def compile(self) -> Program:
        """Check the program against its settings and its code, and raise every mistake."""
        environment, strays = self._environment()
        program: Program | None = None
        with environment.mistakes.gathered():
            may_recall = not (self.secrets.needed or self._has_python_functions)
            supervise = partial(self.flows.supervise, may_recall=may_recall) if self.flows else None
            compiled = partial(compile_program, self.statements, environment, supervise=supervise)
            catalog = compiled(services=self._services)
            if code := self._implementations(catalog.design, environment.mistakes):
                # Code is checked against a finished design, and is then part of its plan.
                environment.bindings.clear()
                catalog = compiled(code, self._services)
            catalog = self.flows.completed(catalog) if self.flows else catalog
            program = bind_program(self, catalog, environment)
        mistakes = environment.mistakes
        empty = [name for name, schema in self._learnt.schemas.items() if not schema]
        if mistakes.diagnostics and empty:
            raise ProgramError(map(empty_input, empty))
        for unused in self._unused_params(environment.bindings):
            mistakes.add(unused)
        for name, layers in strays.items():
            mistakes.add(stray_input(name, layers, self._learnt.sources))
        if self.flows:
            self.flows.check(mistakes, self.sections, self.options, self.secrets)
        self._raise_with(mistakes)
        assert program is not None
        require_one_reader_of_stdin(program.bindings)
        return program

    def widen(self, binding: Binding, schema: Schema) -> None:
        """Take note of an input's wider columns, for the next compilation."""
        known = self._learnt.schemas[binding.stream]
        own = (name for name in schema.names if name in known or name not in binding.schema)
        self._learnt.widen(binding.stream, schema.select(own))

    def discreet(self) -> AbstractContextManager[None]:
        return self.secrets.discreet()

    def close(self) -> None:
        for sources in self._learnt.sources.values():
            for source in sources:
                source.close()

    @property
    def _services(self) -> list[str]:
        """A test polls only the devices that it has stubs for, and a simulation none."""
        options, written = self.options, (n for each in self.sections for n in each.services)
        if options.virtual or options.simulated:
            return list(options.stubbed)
        return [*written, *options.services]

    def _environment(self) -> tuple[ProjectEnvironment, Table]:
        """Return it with the input bindings that should be in use but are not."""
        levels = (*(section.params for section in self.sections), self.options.params)
        values = {name.casefold(): value for level in levels for name, value in level.items()}
        given = {name: constant(name, value, self._zone) for name, value in values.items()}
        mistakes = Mistakes()
        tables, strays = input_tables(
            self.sections,
            self.options,
            partial(mentions, self._text),
            whole_project=self.whole,
            from_files=bool(self.files and self._text),
        )
        environment = ProjectEnvironment(
            functions=self._functions,
            params=program_params(self.texts.statements, given, mistakes),
            zone=self._zone,
            tables=tables,
            options=self.options,
            secrets=self.secrets,
            learnt=self._learnt,
            mistakes=mistakes,
        )
        return environment, strays

    def _implementations(self, design: Design, mistakes: Mistakes) -> Mapping[str, Implementation]:
        if design.components and self.python.paths:
            from tidegate.project.python.implementations import implementations

            with mistakes.gathered():
                return implementations(design, self.python)
        return {}

    def _raise_with(self, mistakes: Mistakes) -> None:
        for diagnostic in self._mistakes.diagnostics:
            mistakes.add(diagnostic)
        with self.discreet():
            mistakes.raise_any()

    def _unused_params(self, bindings: Sequence[Binding]) -> Iterator[Diagnostic]:
        """A misspelt name would leave a default in force."""
        settings = [name for section in self.sections for name in section.params]
        defaults = [*self.texts.params, *settings]
        others = " ".join([*settings, *(each.source.settings.where or "" for each in bindings)])
        for name in self.options.params if defaults else ():
            if not mentions(f"{self._text} {others}", name):
                hint = did_you_mean(name, defaults) or f"its parameters are {', '.join(defaults)}"
                message = f"the program has no parameter `{name}`"
                yield Diagnostic("unknown-parameter", message, hint=hint)
