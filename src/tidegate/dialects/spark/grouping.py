"""GROUP BY."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from tidegate.dialects.aggregates import AggregatePrinter, row_expressions
from tidegate.dialects.expressions import first_cause
from tidegate.dialects.spark.draft import Draft, ascending
from tidegate.dialects.spark.grid import Grid
from tidegate.dialects.spark.text import aliased, later, listed, name, select
from tidegate.dialects.spark.ties import reads_order
from tidegate.dialects.spark.views import CAUSE, WINDOW, Query, View
from tidegate.plan.expressions import Column, Expression
from tidegate.plan.nodes import Aggregate, Node, Window
from tidegate.plan.windows import MILLISECOND, Regular


def aggregate(draft: Draft, node: Aggregate, source: View) -> Query:
    source = with_good_rows(draft, node, source)
    window, of_input = node.window, node.input.window
    if not (window and of_input and of_input.end):
        return grouped(draft, node, source, {})
    derived = {window.time: later(name(of_input.end), -MILLISECOND)} if window.time else {}
    return grouped(draft, node, draft.in_open_windows(source, of_input.end), derived)


def with_good_rows(draft: Draft, node: Aggregate, source: View) -> View:
    arguments = (each for _, call in node.calls for each in row_expressions(call))
    fallible = [each for each in (*(key for _, key in node.keys), *arguments) if each.can_fail]
    if fallible and draft.manner.diverts and (last := _last_copy(draft, node.input, fallible)):
        once = f"WHERE {last}\n  OR NOT {draft.printer.fails(*fallible)}"
        source = replace(source, name=draft.stage("once", select(["*"], source.name, once)))
    return draft.checked(source, *fallible)


def _last_copy(draft: Draft, node: Node, fallible: Sequence[Expression]) -> str | None:
    """A row that fails alike in each of its windows is rejected once."""
    if not (isinstance(node, Window) and isinstance(node.shape, Regular)):
        return None
    grid = Grid(node.shape, draft.zone)
    if grid.tumbles or any(each.columns.intersection(node.names) for each in fallible):
        return None
    tick = grid.final_tick(grid.reading(later(name(node.time_column), -node.includes_end)))
    return f"{name(node.names[1])} = {grid.end(tick)}"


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
