"""What an extended relation has besides its stored columns, and what a query asks of devices."""

from __future__ import annotations

from collections.abc import Mapping

from tidegate.diagnostics import Span
from tidegate.frozen import frozen
from tidegate.plan.expressions import Expression
from tidegate.plan.nodes import Node
from tidegate.plan.nodes.services import Signature
from tidegate.plan.types import DataType


@frozen
class Offer:
    """A method of an interface, or a source or an action of a device."""

    signature: Signature
    bytes: frozenset[str] = frozenset()
    """The parameters of type BYTE, which take a number or a text."""
    is_action: bool = False


@frozen
class Pattern:
    """Its `reference`, `inputs` and `outputs` are columns."""

    offer: Offer
    reference: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]


@frozen
class Extension:
    relation: str
    virtual: Mapping[str, DataType | None]
    """A column whose definition or pattern is wrong has no type."""
    bytes: frozenset[str]
    patterns: tuple[Pattern, ...]


@frozen
class QueryCommand:
    """An action of a device, for each row of a stream."""

    rows: Node
    relation: str
    signature: Signature
    instance: Expression
    arguments: tuple[Expression, ...]
    span: Span | None
