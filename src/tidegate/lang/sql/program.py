"""A program: statements in any order, from any number of files."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import TypeVar

from tidegate.catalog import Catalog, Environment, Input, InputDeclaration, Sink
from tidegate.catalog.built_in import BUILT_IN_STREAMS
from tidegate.diagnostics import Diagnostic, Mistakes
from tidegate.lang.common.limits import allow_deepest_program
from tidegate.lang.common.syntax import FunctionCall, Word
from tidegate.lang.sql.context import UNKNOWN, Context, Relation
from tidegate.lang.sql.declarations import Declaration, describe
from tidegate.lang.sql.formulas import Formulas, broken_function
from tidegate.lang.sql.queries import bind_query, bind_view
from tidegate.lang.sql.references import streams_read, time_hints
from tidegate.lang.sql.syntax import (
    CreateFunction,
    CreateInput,
    CreateSink,
    Query,
    Statement,
    Unreadable,
    View,
)

_Definition = TypeVar("_Definition", bound=View | CreateInput | CreateSink | CreateFunction)
_NAMES_IN_A_CYCLE = 8


def compile_program(statements: Iterable[Statement], environment: Environment) -> Catalog:
    """Return the catalog of a program, or raise all of its mistakes."""
    allow_deepest_program()
    program = list(statements)
    mistakes = Mistakes()
    functions = environment.functions
    context = Context(mistakes, functions, environment.params, bind_query)
    for statement in program:
        if isinstance(statement, Unreadable):
            _stand_in_for(statement, context)

    _define_functions([s for s in program if isinstance(s, CreateFunction)], context)
    streams = _by_name([s for s in program if isinstance(s, View | CreateInput)], mistakes)
    inputs = _define_inputs(streams, time_hints(program), context, environment)
    views = {key: view for key, view in streams.items() if isinstance(view, View)}
    for view in views.values():
        context.define(view.name.text, UNKNOWN)
    for view in _in_order(views, lambda view: streams_read(view.query), mistakes):
        context.define(view.name.text, bind_view(view, context))

    sinks = [
        Sink(sink.name.text, node, sink.settings, sink.span)
        for sink in _by_name([s for s in program if isinstance(s, CreateSink)], mistakes).values()
        if (node := context.query(sink.query).node)
    ]
    queries = [context.query(query).node for query in program if isinstance(query, Query)]
    mistakes.raise_any()
    nodes = {name: relation.node for name, relation in context.streams.values() if relation.node}
    return Catalog(inputs, nodes, tuple(sinks), tuple(filter(None, queries)), functions)


def _stand_in_for(statement: Unreadable, context: Context) -> None:
    for diagnostic in statement.diagnostics:
        context.mistakes.add(diagnostic)
    for name in statement.names:
        context.define(name, UNKNOWN)
    for name in statement.functions:
        context.functions.add(broken_function(name))


def _define_functions(statements: Sequence[CreateFunction], context: Context) -> None:
    def calls(statement: CreateFunction) -> list[Word]:
        return [node.name for node in statement.body.walk() if isinstance(node, FunctionCall)]

    definitions = _by_name(statements, context.mistakes)
    for statement in definitions.values():
        context.functions.add(broken_function(statement.name.text))
    formulas = Formulas(context.functions, context.params)
    for statement in _in_order(definitions, calls, context.mistakes):
        with context.mistakes.gathered(statement.span):
            formulas.define(statement)


def _define_inputs(
    streams: Mapping[str, View | CreateInput],
    hints: Mapping[str, Sequence[str]],
    context: Context,
    environment: Environment,
) -> dict[str, Input]:
    inputs = []
    for key, statement in streams.items():
        if key in BUILT_IN_STREAMS:
            message, span = f"`{key}` is a built-in stream", statement.name.span
            context.mistakes.add(Diagnostic("duplicate-name", message, span, "choose another name"))
        if isinstance(statement, CreateInput):
            declared = Declaration(statement, hints.get(key, ()), context, environment)
            context.define(statement.name.text, declared.relation)
            inputs.append(declared.input)
    for name in environment.bound_inputs():
        if (key := name.casefold()) not in streams and key not in context.streams:
            context.define(name, UNKNOWN)
            with context.mistakes.gathered():
                bound = describe(
                    InputDeclaration(name, time_hints=tuple(hints.get(key, ()))), environment
                )
                context.define(name, Relation.of(bound.scan))
                inputs.append(bound)
    return {found.declaration.name: found for found in inputs if found}


def _by_name(statements: Sequence[_Definition], mistakes: Mistakes) -> dict[str, _Definition]:
    found: dict[str, _Definition] = {}
    for statement in statements:
        name = statement.name
        if (first := found.setdefault(name.key, statement)) is not statement:
            hint = f"rename or remove this one, or the one at {first.name.span}"
            mistakes.add(
                Diagnostic("duplicate-name", f"`{name.text}` is defined twice", name.span, hint)
            )
    return found


def _in_order(
    definitions: Mapping[str, _Definition],
    uses: Callable[[_Definition], Iterable[Word]],
    mistakes: Mistakes,
) -> list[_Definition]:
    """Return each definition after those that it uses, leaving out those that use themselves."""
    graph = {
        key: {name.key: name for name in uses(definition) if name.key in definitions}
        for key, definition in definitions.items()
    }
    while True:
        try:
            return [definitions[k] for k in TopologicalSorter(graph).static_order() if k in graph]
        except CycleError as error:
            cycle = error.args[1][::-1]
            names = [definitions[key].name.text for key in cycle]
            if len(names) > _NAMES_IN_A_CYCLE:
                names[_NAMES_IN_A_CYCLE - 2 : -1] = ["..."]
            message = f"`{names[0]}` depends on itself: {' -> '.join(names)}"
            hint = "a definition can use only those that do not use it; break the cycle"
            mistakes.add(Diagnostic("cycle", message, graph[cycle[0]][cycle[1]].span, hint))
            graph = {key: used for key, used in graph.items() if key not in cycle}
