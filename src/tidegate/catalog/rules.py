"""Policies and alarms, as the rest of a program sees them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from tidegate.frozen import frozen

if TYPE_CHECKING:
    from tidegate.catalog.components import Command
    from tidegate.diagnostics import Span


@frozen
class Rule:
    name: str
    kind: Literal["policy", "alarm"]
    stream: str | None
    """That of its `from`, unless it has a `schedule`."""
    commands: tuple[Command, ...]
    version: str
    """A digest of its definition, with the values of its parameters."""
    span: Span | None = None
    others: tuple[str, ...] = ()
    """The streams of its `with latest` and its `acknowledged by`."""
    schedule: str | None = None

    @property
    def streams(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(filter(None, (self.stream, *self.others))))
