"""All that a project's `.tide` files declare."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from tidegate.catalog.components import Component
from tidegate.catalog.design_types import Enumeration, Structure
from tidegate.catalog.devices import Device


@dataclass(frozen=True)
class Design:
    """Names are spelt as they were declared. Each component comes after those that it reads."""

    types: Mapping[str, Structure | Enumeration] = field(default_factory=dict)
    devices: Mapping[str, Device] = field(default_factory=dict)
    components: Mapping[str, Component] = field(default_factory=dict)
    in_sql: frozenset[str] = frozenset()
    """The contexts that a SQL stream of the same name implements."""
