"""Steps that depend on the order of rows."""

from dataclasses import replace

from tidegate.dialects.aggregates import AggregatePrinter, row_expressions
from tidegate.dialects.dialect import SPARK
from tidegate.dialects.expressions import first_cause
from tidegate.dialects.spark.draft import Draft, ascending, distinct_keys
from tidegate.dialects.spark.text import aliased, listed, over, select, sort_keys
from tidegate.dialects.spark.ties import reads_order
from tidegate.dialects.spark.views import CAUSE, HIDDEN, Query, View
from tidegate.plan.nodes import Limit, Over, Sort, SortKey, TopN

_MOST_ROWS = 2**31 - 1


def over_(draft: Draft, node: Over, source: View) -> Query:
    source = draft.checked(source, *(e for each in node.calls for e in row_expressions(each.call)))
    due = node.window.end if node.window else None
    if node.follows_time and not node.within_window:
        due = node.order[0].column
        source = draft.on_time(source, due, 1)
    else:
        source = draft.in_open_windows(source, due)
    order = (*ascending(due, *node.keys), *node.order, *source.order)
    position = None
    if reads_order(node):
        alike = [*node.keys, *(key.column for key in node.order)]
        source, position = draft.placed(source, node.input, alike)
    calls = AggregatePrinter(draft.printer, position)
    computed = {each.name: calls.over(node, each) for each in node.calls}
    if not (cause := first_cause(calls.over_cause(node, each) for each in node.calls)):
        return draft.result(source.name, order, computed=computed)
    items = [aliased(sql, column) for column, sql in (computed | {CAUSE: cause}).items()]
    rows = draft.stage("frames", select(["*", *items], source.name))
    return draft.result(draft.passing(rows, CAUSE), order)


def top_n(draft: Draft, node: TopN, source: View) -> Query:
    end = node.window.end if node.window else None
    source = draft.in_open_windows(source, end)
    order = node.order
    if node.method == "row_number":
        ties = map(_reversed, source.order) if node.keeps_last else source.order
        order = distinct_keys([*order, *(key for key in ties if key.column not in node.keys)])
    rank = HIDDEN + "ranking"
    # Spark ranks only rows that have an order, and with none any will do.
    window = over(node.keys, order) if order else over(node.keys, frame="ORDER BY TRUE")
    rows = draft.stage("ranked", select(["*", f"{node.method}() {window} AS {rank}"], source.name))
    best = f"WHERE {rank} <= {node.count}" if node.count <= _MOST_ROWS else None
    computed = {node.rank: f"CAST({rank} AS BIGINT)"} if node.rank else {}
    ties = () if node.method == "row_number" else source.order
    order = (*ascending(end, *node.keys), *order, *ties)
    return draft.result(rows, order, best, computed=computed)


def sort(draft: Draft, node: Sort, source: View) -> Query:
    order = distinct_keys([*node.order, *source.order])
    return _sliced(draft, replace(source, order=order, carried=()), node.limit, 0)


def limit(draft: Draft, node: Limit, source: View) -> Query:
    return _sliced(draft, source, node.count, node.offset)


def _sliced(draft: Draft, source: View, count: int | None, offset: int) -> Query:
    if (count or 0) + offset > _MOST_ROWS:
        raise SPARK.refusal(f"a LIMIT and OFFSET that pass {_MOST_ROWS:,} rows")
    cuts = [f"LIMIT {count}"] * (count is not None) + [f"OFFSET {offset}"] * bool(offset)
    ordered = listed("ORDER BY", sort_keys(source.order)) if cuts and source.order else None
    return draft.result(source.name, source.order, ordered, *cuts, carried=source.carried)


def _reversed(key: SortKey) -> SortKey:
    return SortKey(key.column, not key.descending, not key.nulls_first)
