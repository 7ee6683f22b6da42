"""Typed expressions over the columns of one row.

Operands already have the types that their operator needs: whoever builds an expression inserts the
casts. AND, OR and CASE are nodes of their own, since they can hide the failure of an operand.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import fields, replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any, Protocol, Self

from tidegate.diagnostics import mistake
from tidegate.frozen import cached_property, frozen
from tidegate.plan.identity import Term, compared_fields, digest
from tidegate.plan.types import BOOLEAN, DataType

MIRRORED = {"=": "=", "<": ">", "<=": ">=", ">": "<", ">=": "<="}
"""The comparison that says the same, with its operands exchanged."""


class Function(Protocol):
    """What a plan knows of a function. Its forms for each engine are in `tidegate.functions`."""

    @property
    def name(self) -> str: ...

    @property
    def identity(self) -> str:
        """Changes whenever what the function computes does."""
        ...


class Aggregator(Function, Protocol):
    """What a plan knows of a function of many rows. `AggregateFunction` explains each."""

    @property
    def counts(self) -> bool: ...
    @property
    def depends_on_order(self) -> bool: ...
    @property
    def holds_state(self) -> bool: ...
    @property
    def keeps_rows(self) -> bool: ...
    @property
    def looks_back(self) -> bool: ...


@frozen(eq=False)
class Computation(Term):
    """A term that is made of expressions."""

    @cached_property
    def operands(self) -> tuple[Expression, ...]:
        kind: type = type(self)
        return tuple(_expressions_in(getattr(self, name) for name in compared_fields(kind)))

    @cached_property
    def size(self) -> tuple[int, int]:
        """How deep it is, and how many terms it has when written out."""
        depth = terms = 0
        for its_depth, its_terms in (operand.size for operand in self.operands):
            depth, terms = max(depth, its_depth), terms + its_terms
        return depth + 1, terms + 1

    @cached_property
    def columns(self) -> frozenset[str]:
        """The names of the columns that it reads."""
        return frozenset().union(*(operand.columns for operand in self.operands))

    @cached_property
    def can_fail(self) -> bool:
        """Whether some row could be rejected by it."""
        return self.fails_itself or any(operand.can_fail for operand in self.operands)

    @property
    def fails_itself(self) -> bool:
        return False

    def map_operands(self, change: Callable[[Expression], Expression]) -> Self:
        changed = {part.name: _mapped(getattr(self, part.name), change) for part in fields(self)}
        return replace(self, **changed)


@frozen(eq=False)
class Expression(Computation):
    if TYPE_CHECKING:

        @property
        def type(self) -> DataType: ...

    def substitute(self, columns: Mapping[str, Expression]) -> Expression:
        if self.columns.isdisjoint(columns):
            return self
        if isinstance(self, Column):
            return columns[self.name]
        return self.map_operands(lambda operand: operand.substitute(columns))


@frozen(eq=False)
class Column(Expression):
    name: str
    type: DataType

    operands, size = (), (1, 1)

    @cached_property
    def columns(self) -> frozenset[str]:
        return frozenset([self.name])

    @cached_property
    def id(self) -> str:
        shared = column_named(self.name, self.type)
        return digest(self) if shared is self else shared.id


@lru_cache(maxsize=4096)
def column_named(name: str, type_: DataType) -> Column:
    """Most terms of a program are the same few columns, so those with no span are shared."""
    return Column(name, type_)


@frozen(eq=False)
class Literal(Expression):
    """A constant, as its Python value: an aware `datetime`, a `timedelta`, a `Decimal`..."""

    value: Any
    type: DataType

    operands, size, columns = (), (1, 1), frozenset[str]()


@frozen(eq=False)
class Call(Expression):
    """A scalar function, an operator or a cast. Functions build these, and check the arguments."""

    function: Function
    arguments: tuple[Expression, ...]
    type: DataType
    fallible: bool = False

    @property
    def fails_itself(self) -> bool:
        return self.fallible


@frozen(eq=False)
class Connective(Expression):
    terms: tuple[Expression, ...]

    def __post_init__(self) -> None:
        for term in self.terms:
            require_condition(term)

    @property
    def type(self) -> DataType:
        return BOOLEAN


@frozen(eq=False)
class And(Connective):
    pass


@frozen(eq=False)
class Or(Connective):
    pass


@frozen(eq=False)
class Case(Expression):
    branches: tuple[tuple[Expression, Expression], ...]
    otherwise: Expression

    def __post_init__(self) -> None:
        for condition, result in self.branches:
            require_condition(condition)
            if result.type != self.type:
                raise mistake(
                    "type-mismatch",
                    f"this branch is {result.type}, but another is {self.type}",
                    result.span,
                    "cast the branches to one type",
                )

    @property
    def type(self) -> DataType:
        return self.otherwise.type


@frozen(eq=False)
class AggregateCall(Computation):
    """A function of many rows, for a group or a frame. `options` are its constant arguments."""

    function: Aggregator
    arguments: tuple[Expression, ...]
    type: DataType
    distinct: bool = False
    where: Expression | None = None
    options: tuple[tuple[str, Any], ...] = ()
    fallible: bool = False
    order: tuple[tuple[Expression, bool, bool], ...] = ()
    """On a relation, which has no order: each key, whether it descends, and if NULLs go first."""

    def __post_init__(self) -> None:
        if self.where is not None:
            require_condition(self.where)

    @property
    def fails_itself(self) -> bool:
        return self.fallible

    @property
    def keeps_values(self) -> bool:
        """Whether its state grows with the rows of its group or frame."""
        return self.distinct or self.function.keeps_rows


def require_condition(expression: Expression) -> None:
    if expression.type != BOOLEAN:
        raise mistake(
            "type-mismatch",
            f"a condition must be BOOLEAN, but this is {expression.type}",
            expression.span,
            "compare it with a value, as in `x > 0`",
        )


def columns_read(computations: Iterable[Computation]) -> set[str]:
    return {name for computation in computations for name in computation.columns}


def conjuncts(condition: Expression | None) -> tuple[Expression, ...]:
    """Split a condition into the terms that must all hold."""
    if isinstance(condition, And):
        return tuple(part for term in condition.terms for part in conjuncts(term))
    return () if condition is None else (condition,)


def conjunction(terms: tuple[Expression, ...]) -> Expression | None:
    return And(terms) if len(terms) > 1 else next(iter(terms), None)


def _expressions_in(values: Iterable[object]) -> Iterator[Expression]:
    for value in values:
        if isinstance(value, Expression):
            yield value
        elif isinstance(value, tuple):
            yield from _expressions_in(value)


def _mapped(value: Any, change: Callable[[Expression], Expression]) -> Any:
    if isinstance(value, Expression):
        return change(value)
    if isinstance(value, tuple):
        return tuple(_mapped(item, change) for item in value)
    return value
