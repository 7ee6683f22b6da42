"""The statements of a script, and what one step hands to the next."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import field, replace
from pathlib import PurePath

from tidegate.diagnostics import Span
from tidegate.dialects.dialect import FLINK
from tidegate.dialects.expressions import Printer
from tidegate.frozen import frozen
from tidegate.plan.expressions import Expression
from tidegate.plan.names import unused
from tidegate.plan.nodes import Node, SortKey

_WIDTH = 100
quoted = FLINK.identifier


@frozen
class View:
    """A node's columns, and any that later steps need for its `window` or its `order`."""

    name: str
    columns: tuple[str, ...]
    clocks: Mapping[str, str] = field(default_factory=dict)
    """Flink gives a window's bounds with no zone. For each such column, how to get its instant."""
    window: tuple[str, ...] = ()
    """The columns of the start and the end, by both of which Flink knows a window."""
    order: tuple[SortKey, ...] = ()
    timed: bool = True
    """Whether Flink's watermark still speaks for the node's time columns."""
    single: View | None = None
    """If this is made by windows that overlap, the view that has each of its rows once."""

    def __str__(self) -> str:
        return quoted(self.name)

    def instants(self, alias: str = "") -> dict[str, str]:
        """Return the SQL of each column's value."""
        return {
            name: self.clocks.get(name, "{}").format(alias + quoted(name)) for name in self.columns
        }


class Script:
    """On files Flink runs a batch job, in which no row is late. A live one has watermarks."""

    def __init__(self, zone: str, *, live: bool) -> None:
        self.zone, self.live = zone, live
        self.statements: list[str] = []
        self.rejections: list[str] = []
        """Queries of the rows that were set aside: where, why, and their values."""
        self.notes: dict[str, list[str]] = {}
        """What may differ from the embedded engine, each with the places where it does."""
        self._names: set[str] = set()

    def fresh(self, wanted: str) -> str:
        """Return a name for a table or a view that no other has."""
        name = unused(wanted, self._names)
        self._names.add(name)
        return name

    def note(self, text: str, span: Span | None = None) -> None:
        places = self.notes.setdefault(text, [])
        if span and place_of(span) not in places:
            places.append(place_of(span))

    def printer(self, view: View) -> Printer:
        return Printer(FLINK, self.zone, view.instants())

    def create(self, name: str, query: str) -> str:
        name = self.fresh(name)
        self.statements.append(f"CREATE TEMPORARY VIEW {quoted(name)} AS\n{query}")
        return name

    def extended(self, name: str, source: View, added: Mapping[str, str]) -> View:
        """Return a view with more columns."""
        name = self.create(name, select(["*", *aliased(added)], source))
        return replace(source, name=name, columns=(*source.columns, *added))

    def sifted(self, name: str, source: View, expressions: Iterable[Expression]) -> View:
        """Return the rows on which none of the expressions fails."""
        return self.without(name, source, self.printer(source).cause(*expressions))

    def without(self, name: str, source: View, cause: str | None) -> View:
        """Return the rows that have no `cause` to be rejected."""
        if cause is None:
            return source
        checked, reason = self.checked(name, source, cause)
        items = map(quoted, source.columns)
        good = self.create(f"{name}_good", select(items, checked, f"WHERE {reason} IS NULL"))
        return replace(source, name=good)

    def checked(self, name: str, source: View, cause: str) -> tuple[View, str]:
        """Reject the rows that have a `cause`. Return all rows, and the column that holds it."""
        reason = unused("reason", source.columns)
        checked = self.extended(f"{name}_checked", source, {reason: cause})
        self.reject(name, checked, reason, source.instants())
        return checked, reason

    def reject(self, step: str, source: View, reason: str, values: Mapping[str, str]) -> None:
        members = ", ".join(f"{FLINK.text(name)} VALUE {sql}" for name, sql in values.items())
        items = [FLINK.text(step), reason, f"JSON_OBJECT({members})"]
        self.rejections.append(select(items, source, f"WHERE {reason} IS NOT NULL"))


def aliased(columns: Mapping[str, str]) -> list[str]:
    return [
        sql if sql == quoted(name) else f"{sql} AS {quoted(name)}" for name, sql in columns.items()
    ]


def listed(opening: str, items: Sequence[str]) -> str:
    """Put items on one line if they fit, and otherwise each on its own."""
    line = f"{opening} {', '.join(items)}"
    return line if len(line) <= _WIDTH else opening + ",".join(f"\n  {item}" for item in items)


def select(items: Iterable[str], source: object, *clauses: str) -> str:
    """A row with no column still counts, so it gets one."""
    head = listed("SELECT", list(items) or ["TRUE AS present"])
    return "\n".join([head, f"FROM {source}", *filter(None, clauses)])


def plain_view(name: str, node: Node, *, timed: bool = True) -> View:
    return View(name, node.schema.names, timed=timed)


def place_of(span: Span) -> str:
    return f"{PurePath(span.source.name).name}:{span.line}"


def comment(text: str) -> str:
    return "-- " + re.sub(r"[\x00-\x1f\x85\u2028\u2029]", " ", text)
