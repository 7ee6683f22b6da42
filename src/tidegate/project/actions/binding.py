"""Where the commands of one method go, and what its templates can name."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tidegate.catalog.design_types import Member, column_type
from tidegate.catalog.devices import ID, Device, Method
from tidegate.connectors import OutputSettings
from tidegate.diagnostics import Span
from tidegate.frozen import frozen
from tidegate.plan.types import (
    BLOB,
    INTERVAL,
    JSON,
    STRING,
    TIMESTAMP,
    ArrayType,
    DataType,
    Schema,
    StructType,
)
from tidegate.plan.windows import SECOND

if TYPE_CHECKING:
    from tidegate.plan.expressions import Expression
    from tidegate.plan.nodes import Node

DEFAULT_EXPIRY = 300 * SECOND
ARGUMENT = "args."
"""Before an argument's name, it means that argument even where something else has the name."""

COMMAND_SCHEMA = Schema.of(
    [
        ("time", TIMESTAMP),
        ("action_id", STRING),
        ("rule", STRING),
        ("key", STRING),
        ("target", STRING),
        ("device", STRING),
        ("component", STRING),
        ("action", STRING),
        (ID, STRING),
        ("args", JSON),
        ("attributes", JSON),
    ]
)
"""What every command has. `id` is its instance's, and `component` is `device` in Ahab's words."""

_YIELDING = ("time", "rule", "key")
"""The names that an argument or an attribute can take over."""
_KEPT_FROM_A_ROW = ("action_id", "args", "attributes")
"""The only ones that the columns of a whole row leave alone."""


@frozen
class Named:
    """A value that a template can name: a column of a command, or a member of one."""

    type: DataType
    column: str
    member: str | None = None


@frozen
class Confirmation:
    """`when` reads a row of `stream` and the command's `fields`. `within` is in microseconds."""

    stream: str
    node: Node
    when: Expression
    fields: Mapping[str, str]
    """For each of the command's values that is read, its name in `when` and in templates."""
    within: int
    retries: int


@frozen
class Rate:
    """At most `count` commands to one target in any `period` microseconds."""

    count: int
    period: int
    text: str


@frozen
class ActionBinding:
    """It has `settings`, a `function` or a `program`; with none it reaches nothing."""

    device: Device
    method: Method
    settings: OutputSettings | None = None
    function: Callable[..., Any] | None = None
    program: tuple[str, ...] = ()
    timeout: float = 30.0
    payload: object | None = None
    mentioned: tuple[str, ...] = ()
    """The values that its `settings` name."""
    expires: int | None = DEFAULT_EXPIRY
    confirm: Confirmation | None = None
    rate: Rate | None = None
    is_spare: bool = False
    """Whether only the `on clear` of an earlier program could need it."""
    base: Path = Path()
    span: Span | None = field(default=None, compare=False, repr=False)

    @property
    def name(self) -> str:
        return f"{self.device.name}.{self.method.name}"

    @property
    def is_bound(self) -> bool:
        return bool(self.settings or self.function or self.program)

    @property
    def url(self) -> str | None:
        return self.settings.url if self.settings else None


def values_of(device: Device, method: Method) -> dict[str, Named]:
    """Return all that the templates of a method can name."""
    values = {each.name: Named(each.type, each.name) for each in COMMAND_SCHEMA}
    for column, members in ("attributes", device.attributes), ("args", method.parameters):
        for member in members:
            taken = COMMAND_SCHEMA.find(member.name)
            if taken is None or taken.name in _YIELDING:
                values[member.name] = _member(column, member)
            elif method.takes_row and taken.name not in _KEPT_FROM_A_ROW:
                values[taken.name] = _member(column, member)
    return values | {ARGUMENT + each.name: _member("args", each) for each in method.parameters}


def schema_of(values: Mapping[str, Named]) -> Schema:
    return Schema.of((name, value.type) for name, value in values.items())


def _member(column: str, member: Member) -> Named:
    type_ = column_type(member.type)
    if isinstance(type_, ArrayType | StructType):
        type_ = JSON
    return Named(STRING if type_ in (BLOB, INTERVAL) else type_, column, member.name)
