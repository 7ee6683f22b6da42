"""One node's query while it is written: its stages, its failures and its hidden columns."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Literal

from tidegate.dialects.dialect import SPARK
from tidegate.dialects.expressions import Printer
from tidegate.dialects.spark.text import aliased, micros, name, over, plus, rising, select
from tidegate.dialects.spark.views import (
    CAUSE,
    FAILED,
    HIDDEN,
    LAST_COPY,
    MET,
    POSITION,
    Manner,
    Query,
    Stage,
    View,
)
from tidegate.frozen import frozen
from tidegate.plan.expressions import Expression
from tidegate.plan.names import unused
from tidegate.plan.nodes import Node, SortKey
from tidegate.plan.windows import MILLISECOND

_PLACE = HIDDEN + "place"


@frozen
class Kept:
    """What to select beside a node's columns, so that the result still has its order."""

    items: tuple[str, ...]
    order: tuple[SortKey, ...]


class Draft:
    def __init__(self, node: Node, zone: str, manner: Manner) -> None:
        self.node, self.zone, self.manner = node, zone, manner
        self.printer = Printer(SPARK, zone)
        self._stages: list[Stage] = []

    def stage(self, role: str, sql: str, diverts: Literal["rejected", "late"] | None = None) -> str:
        called = unused(self.manner.prefix + role, [stage.name for stage in self._stages])
        self._stages.append(Stage(called, sql, diverts))
        return called

    def checked(self, source: View, *expressions: Expression) -> View:
        """Leave only the rows on which no expression fails."""
        cause = self.printer.cause(*expressions)
        return replace(source, name=self.passing(source.name, cause))

    def passing(self, source: str, cause: str | None) -> str:
        """Leave only the rows that have no cause, which is SQL, or a column of that name."""
        if cause is None:
            return source
        if self.manner.diverts:
            items = ["*"] if cause == CAUSE else ["*", aliased(cause, CAUSE)]
            return self.stage("checked", select(items, source), "rejected")
        # Catalyst moves no filter across one that reads the partition, so none can hide a failure.
        message = f"concat('{FAILED}{self.node.id} in partition ', spark_partition_id())"
        guard = f"WHERE CASE WHEN ({cause}) IS NULL THEN TRUE ELSE raise_error({message}) END"
        return self.stage("checked", select(["*"], source, guard))

    def on_time(self, source: View, column: str, grace: int) -> View:
        """Leave the rows that met a watermark before `grace` microseconds after their `column`."""
        if MET not in source.carried:
            return source
        closed = f"{plus(micros(name(column)), grace)} <= {MET}"
        items = ["*", aliased(f"CASE WHEN {closed} THEN 'it was late' END", CAUSE)]
        once = f"WHERE {LAST_COPY} OR ({closed}) IS NOT TRUE" * (LAST_COPY in source.carried)
        return replace(source, name=self.stage("on_time", select(items, source.name, once), "late"))

    def in_open_windows(self, source: View, end: str | None) -> View:
        return source if end is None else self.on_time(source, end, -MILLISECOND)

    def placed(self, source: View, of: Node, alike: Sequence[str] = ()) -> tuple[View, str]:
        """Give the SQL of a value that rises from row to row, of those whose `alike` are equal."""
        order = [key for key in source.order if key.column not in alike]
        if position := rising(order, (POSITION, *of.times)):
            return source, position
        number = aliased(f"row_number() {over(alike, order)}", _PLACE)
        return replace(
            source, name=self.stage("placed", select(["*", number], source.name))
        ), _PLACE

    def kept(self, order: Iterable[SortKey], passed: Mapping[str, str] | None = None) -> Kept:
        """Keep an order, given the new names of the columns that the node passes on."""
        if not self.manner.ordered:
            return Kept((), ())
        names = dict(passed or ())
        items, keys = [], []
        for key in distinct_keys(order):
            if key.column not in names:
                wanted = HIDDEN + key.column.removeprefix(HIDDEN)
                names[key.column] = unused(wanted, [*names.values(), MET, CAUSE])
                items.append(aliased(name(key.column), names[key.column]))
            keys.append(replace(key, column=names[key.column]))
        return Kept(tuple(items), tuple(keys))

    def result(
        self,
        source: str,
        order: Iterable[SortKey],
        *clauses: str | None,
        computed: Mapping[str, str] | None = None,
        carried: Sequence[str] = (),
    ) -> Query:
        """Select the node's columns: those that are not `computed` come from the source."""
        computed = computed or {}
        columns = self.node.schema.names
        items = [aliased(computed.get(column, name(column)), column) for column in columns]
        kept = self.kept(order, {column: column for column in columns})
        items += [*kept.items, *(aliased(computed.get(each, each), each) for each in carried)]
        return self.finished(select(some(items), source, *clauses), kept.order, carried)

    def unchanged(self, source: View, *clauses: str | None) -> Query:
        """Select the source's own columns, but for those of an order that nothing needs."""
        if self.manner.ordered or all(key.column in self.node.schema for key in source.order):
            return self.finished(select(["*"], source.name, *clauses), source.order, source.carried)
        return self.result(source.name, (), *clauses, carried=source.carried)

    def finished(self, sql: str, order: Iterable[SortKey], carried: Sequence[str] = ()) -> Query:
        keys = distinct_keys(order) if self.manner.ordered else ()
        return Query(tuple(self._stages), sql, keys, tuple(carried))


def some(items: Sequence[str]) -> Sequence[str]:
    """A query has to select something, even where only its rows are counted."""
    return items or [f"TRUE AS {HIDDEN}nothing"]


def ascending(*columns: str | None) -> tuple[SortKey, ...]:
    return tuple(SortKey(column) for column in columns if column is not None)


def distinct_keys(order: Iterable[SortKey]) -> tuple[SortKey, ...]:
    firsts: dict[str, SortKey] = {}
    for key in order:
        firsts.setdefault(key.column, key)
    return tuple(firsts.values())


def fresh_hidden(role: str, *sources: View) -> str:
    return unused(HIDDEN + role, [key.column for source in sources for key in source.order])
