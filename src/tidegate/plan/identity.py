"""Equality by meaning, for the parts of a plan."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import field, fields
from functools import cache
from hashlib import blake2b
from typing import Any

from tidegate.diagnostics import Span
from tidegate.frozen import cached_property, frozen


@frozen(eq=False)
class Term:
    """An immutable part of a plan, equal to any other that computes the same.

    Plans are graphs with shared branches, so a field-by-field comparison would take exponential
    time. The id is computed once, leaves out the span, and is the same in every process.
    """

    span: Span | None = field(default=None, kw_only=True, compare=False, repr=False)

    @cached_property
    def id(self) -> str:
        return digest(self)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Term) and self.id == other.id

    def __hash__(self) -> int:
        return hash(self.id)


def digest(term: Term) -> str:
    kind: type = type(term)
    parts = _spell([getattr(term, name) for name in compared_fields(kind)])
    return blake2b(repr((kind.__name__, parts)).encode(), digest_size=12).hexdigest()


@cache
def compared_fields(kind: type) -> list[str]:
    return [part.name for part in fields(kind) if part.compare]


def _spell(values: Iterable[Any]) -> list[object]:
    return [
        value.id
        if isinstance(value, Term)
        else _spell(value)
        if isinstance(value, tuple)
        else getattr(value, "identity", value)
        for value in values
    ]
