"""GROUP BY."""

from collections.abc import Iterable, Mapping

from tidegate.dialects.aggregates import AggregatePrinter, row_expressions
from tidegate.dialects.spark.draft import Draft, ascending
from tidegate.dialects.spark.text import aliased, later, listed, name, select
from tidegate.dialects.spark.ties import reads_order
from tidegate.dialects.spark.views import CAUSE, WINDOW, Query, View
from tidegate.plan.expressions import Column
from tidegate.plan.nodes import Aggregate
from tidegate.plan.windows import MILLISECOND


def aggregate(draft: Draft, node: Aggregate, source: View) -> Query:
    source = with_good_rows(draft, node, source)
    window, of_input = node.window, node.input.window
    if not (window and of_input and of_input.end):
        return grouped(draft, node, source, {})
    derived = {window.time: later(name(of_input.end), -MILLISECOND)} if window.time else {}
    return grouped(draft, node, draft.in_open_windows(source, of_input.end), derived)


def with_good_rows(draft: Draft, node: Aggregate, source: View) -> View:
    arguments = (each for _, call in node.calls for each in row_expressions(call))
    return draft.checked(source, *(key for _, key in node.keys), *arguments)


def grouped(draft: Draft, node: Aggregate, source: View, derived: Mapping[str, str]) -> Query:
    """`derived` has the SQL of each key that follows from the others, and needs no comparing."""
    position = None
    if reads_order(node):
        alike = [key.name for _, key in node.keys if isinstance(key, Column)]
        source, position = draft.placed(source, node.input, alike)
    calls, window = AggregatePrinter(draft.printer, position), node.window
    items = {column: derived.get(column) or draft.printer.value(key) for column, key in node.keys}
    carried = [WINDOW] if window and WINDOW in source.carried else []
    # A formula goes by its number, since Spark would read a constant as one.
    keys = [
        items[column] if isinstance(key, Column) else str(number)
        for number, (column, key) in enumerate(node.keys, 1)
        if column not in derived
    ]
    items |= {column: calls.value(call) for column, call in node.calls}
    if cause := first_cause(calls.cause(call) for _, call in node.calls):
        items[CAUSE] = cause
    selected = [aliased(sql, column) for column, sql in items.items()] or ["count(*)"]
    clause = listed("GROUP BY", [*carried, *keys]) if node.keys else None
    sql = select([*selected, *carried], source.name, clause)
    order = ascending(*((window.end, window.start) if window else ()), *node.series_keys)
    if not cause:
        return draft.finished(sql, order, carried)
    return draft.result(draft.passing(draft.stage("groups", sql), CAUSE), order, carried=carried)


def first_cause(causes: Iterable[str | None]) -> str | None:
    found = list(dict.fromkeys(filter(None, causes)))
    return f"coalesce({', '.join(found)})" if len(found) > 1 else next(iter(found), None)
