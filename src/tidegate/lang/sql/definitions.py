"""What the statements of a program define: functions, inputs, views and sinks."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from tidegate.catalog import Environment, Input, InputDeclaration, Sink
from tidegate.frozen import frozen
from tidegate.lang.common.ordering import by_name, in_order
from tidegate.lang.common.syntax import FunctionCall, Unreadable, Word
from tidegate.lang.sql.context import UNKNOWN, Context, Relation
from tidegate.lang.sql.declarations import Declaration, describe
from tidegate.lang.sql.formulas import Formulas, broken_function
from tidegate.lang.sql.queries import bind_view
from tidegate.lang.sql.references import streams_read
from tidegate.lang.sql.syntax import CreateFunction, CreateInput, CreateSink, View


@frozen
class Derivation:
    """A definition that can be bound once the streams that it `reads` have been."""

    name: Word
    reads: Sequence[Word]
    bind: Callable[[], None]


def stand_in_for(statement: Unreadable, context: Context) -> None:
    for diagnostic in statement.diagnostics:
        context.mistakes.add(diagnostic)
    for name in statement.names:
        context.define(name, UNKNOWN)
    for name in statement.functions:
        context.functions.add(broken_function(name))


def define_functions(statements: Iterable[CreateFunction], context: Context) -> None:
    def calls(statement: CreateFunction) -> list[Word]:
        return [node.name for node in statement.body.walk() if isinstance(node, FunctionCall)]

    definitions = by_name(statements, context.mistakes)
    for statement in definitions.values():
        context.functions.add(broken_function(statement.name.text))
    formulas = Formulas(context.functions, context.params)
    for statement in in_order(definitions, calls, context.mistakes):
        with context.mistakes.gathered(statement.span):
            formulas.define(statement)


def define_inputs(
    statements: Iterable[CreateInput],
    hints: Mapping[str, Sequence[str]],
    context: Context,
    environment: Environment,
) -> list[Input]:
    inputs = []
    for statement in statements:
        declared = Declaration(statement, hints.get(statement.name.key, ()), context, environment)
        context.define(statement.name.text, declared.relation)
        inputs.append(declared.input)
    return list(filter(None, inputs))


def define_undeclared_inputs(
    names: Iterable[str],
    hints: Mapping[str, Sequence[str]],
    context: Context,
    environment: Environment,
) -> list[Input]:
    """Give a stream to each of these names, which have only a binding."""
    inputs = []
    for name in names:
        context.define(name, UNKNOWN)
        with context.mistakes.gathered():
            declaration = InputDeclaration(name, time_hints=tuple(hints.get(name.casefold(), ())))
            inputs.append(bound := describe(declaration, environment))
            context.define(name, Relation.of(bound.scan))
    return inputs


def view_derivation(view: View, context: Context) -> Derivation:
    context.define(view.name.text, UNKNOWN)
    return Derivation(
        view.name,
        list(streams_read(view.query)),
        lambda: context.define(view.name.text, bind_view(view, context)),
    )


def bind_sinks(statements: Iterable[CreateSink], context: Context) -> tuple[Sink, ...]:
    return tuple(
        Sink(sink.name.text, context.reported(node), sink.settings, sink.span)
        for sink in by_name(statements, context.mistakes).values()
        if (node := context.query(sink.query).node)
    )
