"""The virtual columns of one SELECT: which get a value from `=`, and which from a call."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from tidegate.diagnostics import ProgramError, mistake
from tidegate.frozen import frozen
from tidegate.functions.casts import cast
from tidegate.lang.common.binder import ExpressionBinder
from tidegate.lang.common.scope import Entry, Scope
from tidegate.lang.common.syntax import (
    FunctionCall,
    Operation,
    Reference,
    Syntax,
    Word,
    only,
    unwrapped,
)
from tidegate.lang.sql.context import Context
from tidegate.lang.sql.services.extension import Pattern
from tidegate.lang.sql.syntax import JoinClause, Table
from tidegate.lang.sql.window_functions import window_arguments
from tidegate.plan import builder
from tidegate.plan.expressions import Column, Expression
from tidegate.plan.nodes import JoinKind
from tidegate.plan.types import STRING

_Binders = Callable[[Scope], ExpressionBinder]


@frozen
class Use:
    """A pattern of one table in FROM. Its inputs and outputs are the query's columns."""

    pattern: Pattern
    relation: str
    inputs: tuple[Expression, ...]
    """The reference, and then the arguments."""
    outputs: tuple[str, ...]


@frozen
class _Virtual:
    label: str
    column: Column
    is_byte: bool


class Realisation:
    def __init__(self, names: builder.Names) -> None:
        self._names = names
        self._virtual: dict[str, _Virtual] = {}
        self._uses: list[Use] = []
        self._values: dict[str, Expression] = {}

    def __bool__(self) -> bool:
        return bool(self._virtual)

    def __contains__(self, column: str) -> bool:
        return column in self._virtual

    def extended(self, scope: Scope, table: Table, context: Context) -> Scope:
        """Add a table's virtual columns to its scope, which starts with its stored ones."""
        source: object = table.source
        if context.extensions and isinstance(source, FunctionCall) and not scope.incomplete:
            source = window_arguments(source).data
        if not isinstance(source, Word) or (extension := context.extension(source)) is None:
            return scope
        stored = context.stream(source).scope
        qualifier = next(iter(scope.qualifiers.values()), None)
        columns = {a.name: b.value for a, b in zip(stored.entries, scope.entries, strict=False)}
        entries = []
        for name, type_ in extension.virtual.items():
            columns[name] = column = Column(self._names.fresh(name), type_) if type_ else None
            entries.append(Entry(qualifier, name, column, virtual=True))
            if column:
                label = f"{qualifier}.{name}" if qualifier else name
                self._virtual[column.name] = _Virtual(label, column, name in extension.bytes)
        for pattern in extension.patterns:
            inputs = [columns.get(name) for name in (pattern.reference, *pattern.inputs)]
            outputs = [columns[name] for name in pattern.outputs]
            if all(inputs) and all(outputs):
                names = tuple(each.name for each in outputs if isinstance(each, Column))
                self._uses.append(Use(pattern, extension.relation, (*filter(None, inputs),), names))
        return scope + Scope(tuple(entries))

    def learn(
        self, condition: Syntax, scope: Scope, binder: Callable[[Scope], ExpressionBinder]
    ) -> None:
        """Take the values that the equalities of a condition give. A call comes before one."""
        pairs = list(_equalities(condition))
        for even_outputs in (False, True):
            known = -1
            while known < len(self._values):
                known = len(self._values)
                for name, value in pairs:
                    # A mistake is reported when the condition as a whole is bound.
                    with suppress(ProgramError):
                        found = scope.resolve(name.parts)
                        if found and not found[1] and self._lacks(found[0], even_outputs):
                            self._give(found[0], binder(self.realised(scope)).bind(value))

    def joined(
        self, join: JoinClause, kind: JoinKind, scopes: tuple[Scope, Scope], binder: _Binders
    ) -> tuple[Scope, Scope]:
        """Take the values that a join's ON or USING gives, and return the scopes of its sides."""
        left, right = scopes
        if kind != "inner":
            self._refuse_in(join, scopes)
        if join.on:
            self.learn(join.on, left + right, binder)
        for name in join.using:
            sides = left.find(name), right.find(name)
            for ours, theirs in sides, sides[::-1]:
                if ours and theirs and theirs.value and self._lacks(ours, even_outputs=False):
                    self._give(ours, theirs.value)
        return self.realised(left), self.realised(right)

    def realised(self, scope: Scope) -> Scope:
        """Return a scope in which each column that has been given a value stands for it."""
        entries = (
            replace(each, value=each.value.substitute(self._values)) if each.value else each
            for each in scope.entries
        )
        return replace(scope, entries=tuple(entries)) if self._values else scope

    def inputs(self, use: Use) -> list[Expression]:
        return [each.substitute(self._values) for each in use.inputs]

    def producer(self, column: str, seeking: frozenset[str] = frozenset()) -> Use | None:
        """Return the first pattern that gives a column, and whose inputs can all have values."""
        for use in self._uses if column not in seeking else ():
            if column in use.outputs and not self._lacking(self.inputs(use), seeking | {column}):
                return use
        return None

    def require(self, column: Column) -> Use:
        """The consistency check: what a query reads must have a value, as must its inputs."""
        if use := self.producer(column.name):
            return use
        name, through = column.name, list[Use]()
        while use := next((u for u in self._uses if name in u.outputs and u not in through), None):
            through.append(use)
            name = self._lacking(self.inputs(use), frozenset(use.outputs))[0]
        label = self._virtual[name].label
        message = f"the virtual column `{label}` has no value"
        if through:
            methods = ", which needs ".join(f"`{u.pattern.offer.signature.name}`" for u in through)
            wanted = self._virtual[column.name].label
            message = f"`{wanted}` comes from {methods}, whose input `{label}` has no value"
        hint = f"give it one in WHERE or ON, outside any OR, as in `{label} = <column or constant>`"
        raise mistake("unbound-input", message, column.span, hint)

    def _refuse_in(self, join: JoinClause, scopes: Sequence[Scope]) -> None:
        written = (each.parts for each in only(Reference, join.on.walk() if join.on else ()))
        for parts in (*written, *((name,) for name in join.using)):
            for entry, _ in filter(None, (scope.resolve(parts) for scope in scopes)):
                if entry.value and any(name in self for name in entry.value.columns):
                    message = "only an inner join can have a virtual column in its condition"
                    hint = "move this to WHERE, or make the call in a subquery"
                    raise mistake("bad-join", message, parts[-1].span, hint)

    def _lacking(self, values: Sequence[Expression], seeking: frozenset[str]) -> list[str]:
        names = sorted({name for value in values for name in value.columns if name in self})
        return [name for name in names if not self.producer(name, seeking)]

    def _lacks(self, entry: Entry, even_outputs: bool) -> bool:
        """An output takes a value only if no call can give it one, and another call needs it."""
        name = entry.value.name if entry.virtual and isinstance(entry.value, Column) else ""
        if name not in self or name in self._values:
            return False
        if not any(name in use.outputs for use in self._uses):
            return True
        is_input = any(name in each.columns for use in self._uses for each in use.inputs)
        return even_outputs and is_input and not self.producer(name)

    def _give(self, entry: Entry, value: Expression) -> None:
        assert isinstance(entry.value, Column)
        virtual = self._virtual[entry.value.name]
        if not self._lacking([value], frozenset()):
            is_text = virtual.is_byte and value.type == STRING
            self._values[entry.value.name] = value if is_text else cast(value, virtual.column.type)


def _equalities(condition: Syntax) -> Iterator[tuple[Reference, Syntax]]:
    match unwrapped(condition):
        case Operation(name="and", operands=terms):
            for term in terms:
                yield from _equalities(term)
        case Operation(name="=", operands=(left, right)):
            for one, other in (left, right), (right, left):
                if isinstance(name := unwrapped(one), Reference):
                    yield name, other
