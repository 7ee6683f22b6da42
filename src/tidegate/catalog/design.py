"""All that a project's `.tide` files declare."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import field
from typing import TYPE_CHECKING, Literal, NoReturn

from tidegate.diagnostics import Diagnostic, ProgramError
from tidegate.frozen import frozen

if TYPE_CHECKING:
    from tidegate.catalog.components import Component
    from tidegate.catalog.design_types import Enumeration, Structure
    from tidegate.catalog.devices import Device


@frozen
class Flow:
    """How a stream is computed from others. Only a processing stream has more than `reads`."""

    kind: Literal["SQL stream", "node of a flow", "processing stream", "stream"]
    reads: tuple[str, ...]
    component: str | None = None
    window: int | None = None
    every: int | None = None


@frozen
class Design:
    """Names are spelt as they were declared. Each component comes after those that it reads."""

    types: Mapping[str, Structure | Enumeration] = field(default_factory=dict)
    devices: Mapping[str, Device] = field(default_factory=dict)
    components: Mapping[str, Component] = field(default_factory=dict)
    in_sql: frozenset[str] = frozenset()
    """The contexts that a SQL stream of the same name implements."""
    flows: Mapping[str, Flow] = field(default_factory=dict)
    """The streams between those, SQL ones included. A program with no design has none."""

    def __bool__(self) -> bool:
        return bool(self.types or self.devices or self.components or self.flows)


@frozen
class Unimplemented:
    """Stands for the code of a component that has none yet, which can be checked but not run."""

    component: Component

    @property
    def identity(self) -> str:
        return f"{self.component.name}, unimplemented"

    @property
    def mistake(self) -> Diagnostic:
        name, is_context = self.component.name, self.component.type is not None
        hint = f"run `tidegate generate`, and write a subclass of Abstract{name} in a .py file"
        if is_context:
            hint += f"; or write it in SQL, as CREATE STREAM {name} AS SELECT ..."
        message = f"the {'context' if is_context else 'controller'} `{name}` has no code yet"
        return Diagnostic("not-implemented", message, self.component.span, hint)

    def start(self, zone: str) -> NoReturn:
        raise ProgramError([self.mistake])
