"""GROUP BY."""

from collections.abc import Iterable

from tidegate.dialects.aggregates import AggregatePrinter, row_expressions
from tidegate.dialects.spark.draft import Draft, ascending, some
from tidegate.dialects.spark.text import aliased, later, listed, select
from tidegate.dialects.spark.ties import reads_order
from tidegate.dialects.spark.views import CAUSE, WINDOW, Query, View
from tidegate.plan.expressions import Column
from tidegate.plan.nodes import Aggregate
from tidegate.plan.windows import MILLISECOND


def aggregate(draft: Draft, node: Aggregate, source: View) -> Query:
    arguments = (each for _, call in node.calls for each in row_expressions(call))
    source = draft.checked(source, *(key for _, key in node.keys), *arguments)
    window, of_input = node.window, node.input.window
    source = draft.in_open_windows(source, of_input.end if window and of_input else None)
    position = None
    if reads_order(node):
        alike = [key.name for _, key in node.keys if isinstance(key, Column)]
        source, position = draft.placed(source, node.input, alike)
    calls = AggregatePrinter(draft.printer, position)
    keys = {column: draft.printer.value(key) for column, key in node.keys}
    items = dict(keys)
    if window and window.end and window.time:
        del keys[window.time]
        items[window.time] = later(keys[window.end], -MILLISECOND)
    items |= {column: calls.value(call) for column, call in node.calls}
    carried = [WINDOW] if window and WINDOW in source.carried else []
    # By number where a key is not a plain column: Spark would read a constant as one.
    grouped = [
        sql if isinstance(dict(node.keys)[column], Column) else str(list(items).index(column) + 1)
        for column, sql in keys.items()
    ]
    clause = listed("GROUP BY", [*carried, *grouped]) if keys else None
    order = ascending(*((window.end, window.start) if window else ()), *node.series_keys)
    if cause := first_cause(calls.cause(call) for _, call in node.calls):
        items[CAUSE] = cause
    selected = [aliased(sql, column) for column, sql in items.items()] or ["count(*)"]
    sql = select(some([*selected, *carried]), source.name, clause)
    if not cause:
        return draft.finished(sql, order, carried)
    return draft.result(draft.passing(draft.stage("groups", sql), CAUSE), order, carried=carried)


def first_cause(causes: Iterable[str | None]) -> str | None:
    found = list(dict.fromkeys(filter(None, causes)))
    return f"coalesce({', '.join(found)})" if len(found) > 1 else next(iter(found), None)
