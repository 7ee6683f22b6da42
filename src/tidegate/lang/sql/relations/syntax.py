"""The syntax tree of bracket windows and COLLAPSE."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tidegate.frozen import record
from tidegate.lang.common.syntax import Syntax, Word

if TYPE_CHECKING:
    from tidegate.lang.sql.syntax import OrderItem, SelectItem


@record
class Measure(Syntax):
    """As in `4 second TIME`. The amount may also be NOW, UNBOUNDED or a condition."""

    amount: Syntax
    unit: Word | None = None
    kind: Word | None = None

    @property
    def counts_tuples(self) -> bool:
        return self.kind is not None and self.kind.key != "time"


@record
class Policy(Syntax):
    """One clause of a window. `values` are its fields, pattern, keys, or condition after WHEN."""

    name: str
    measure: Measure | None
    values: tuple[Syntax, ...] = ()


@record
class Bracket(Syntax):
    """One that is `short` has only an amount, which may be the name of a window."""

    policies: tuple[Policy, ...]
    short: bool = False

    def policy(self, name: str) -> Policy | None:
        return next((each for each in self.policies if each.name == name), None)


@record
class WindowDefinition(Syntax):
    name: Word
    bracket: Bracket


@record
class Collapse(Syntax):
    items: tuple[SelectItem, ...]
    name: Word
    order: tuple[OrderItem, ...]
    count: Syntax | None
