"""The steps that Structured Streaming can run, where its watermark closes what Tidegate's does."""

from dataclasses import replace

from tidegate.dialects.dialect import SPARK
from tidegate.dialects.spark import grouping, joins, rows
from tidegate.dialects.spark.draft import Draft
from tidegate.dialects.spark.grid import Grid
from tidegate.dialects.spark.steps import Forms
from tidegate.dialects.spark.text import aliased, duration, name, select
from tidegate.dialects.spark.views import HIDDEN, WINDOW, Query, View
from tidegate.dialects.spark.windows import bounds
from tidegate.functions.sql.times import interval, is_steady
from tidegate.plan import nodes
from tidegate.plan.expressions import Column
from tidegate.plan.nodes import Node
from tidegate.plan.windows import DAY, Session

_NEW_WINDOW = HIDDEN + "new_window"


def sources_of(node: Node) -> tuple[Node, ...]:
    """Spark finds sessions only while it aggregates them, so such a step reads past its window."""
    sessions = None if node.bounded else _aggregated_sessions(node)
    return (sessions or node).inputs


def _aggregated_sessions(node: Node) -> nodes.Window | None:
    if not (isinstance(node, nodes.Aggregate) and isinstance(node.input, nodes.Window)):
        return None
    return node.input if isinstance(node.input.shape, Session) else None


def _window(draft: Draft, node: nodes.Window, source: View) -> Query:
    if isinstance(node.shape, Session):
        raise SPARK.refusal("live sessions that are not aggregated")
    grid, time = Grid(node.shape, draft.zone), name(node.time_column)
    if (earlier := node.input.window) and earlier.time == node.time_column:
        time = WINDOW
        if WINDOW not in source.carried or isinstance(earlier.shape, Session):
            raise SPARK.refusal("a live window of these windows")
    if node.includes_end or not grid.is_sparks_own:
        raise SPARK.refusal("these windows on live input")
    found = draft.stage(
        "windows", select(["*", aliased(grid.own_window(time), _NEW_WINDOW)], source.name)
    )
    computed = bounds(node, f"{_NEW_WINDOW}.start", f"{_NEW_WINDOW}.end") | {WINDOW: _NEW_WINDOW}
    return draft.result(found, source.order, computed=computed, carried=[WINDOW])


def _aggregate(draft: Draft, node: nodes.Aggregate, source: View) -> Query:
    if any(call.distinct for _, call in node.calls):
        raise SPARK.refusal("DISTINCT on live input")
    if sessions := _aggregated_sessions(node):
        return _sessions(draft, node, sessions, source)
    if node.window is None or WINDOW not in source.carried:
        raise SPARK.refusal("these groups on live input")
    return grouping.aggregate(draft, node, source)


def _sessions(draft: Draft, node: nodes.Aggregate, window: nodes.Window, source: View) -> Query:
    assert isinstance(window.shape, Session)
    series = {key for column, key in node.keys if column in node.series_keys}
    partition = {window.input.column(key) for key in window.shape.keys}
    read = {column for _, call in node.calls for column in call.columns}
    if not series or series != partition or read & {*window.names} or window.input.window:
        raise SPARK.refusal("live sessions that are not grouped by just their keys")
    found = f"session_window({name(window.time_column)}, {SPARK.text(duration(window.shape.gap))})"
    source = grouping.with_good_rows(draft, node, source)
    staged = draft.stage("sessions", select(["*", aliased(found, WINDOW)], source.name))
    of_session = bounds(window, f"{WINDOW}.start", f"{WINDOW}.end")
    derived = {
        column: of_session[key.name]
        for column, key in node.keys
        if isinstance(key, Column) and key.name in of_session
    }
    return grouping.grouped(draft, node, replace(source, name=staged, carried=(WINDOW,)), derived)


def _retime(draft: Draft, node: nodes.Retime, source: View) -> Query:
    if node.delay is None or node.input.times:
        raise SPARK.refusal("a second watermark on live input")
    delay = f"DELAY OF INTERVAL {duration(node.delay)}"
    timed = rows.with_a_time(draft, node, source)
    return draft.result(f"{timed} WATERMARK {name(node.time_column)} {delay}", source.order)


def _union(draft: Draft, node: nodes.Union, *sources: View) -> Query:
    if any(branch.bounded or branch.times != node.times for branch in node.branches):
        raise SPARK.refusal("a union of live rows with others that have another time")
    return rows.union(draft, node, *sources)


def _table_join(draft: Draft, node: nodes.TableJoin, left: View, right: View) -> Query:
    if node.needs_all_input:
        raise SPARK.refusal("this join of live input")
    return joins.table_join(draft, node, left, right)


def _interval_join(draft: Draft, node: nodes.IntervalJoin, left: View, right: View) -> Query:
    """Spark frees a row only by a bound that is written as an INTERVAL."""
    plain = all(len(s.times) == 1 and not (s.bounded or s.window) for s in node.inputs)
    short = max(abs(node.lower), abs(node.upper)) < DAY or is_steady(draft.zone)
    keyed = any(not key.nulls_match for key in node.keys)
    if not (plain and short and keyed) or node.kind == "anti":
        raise SPARK.refusal("this interval join on live input")
    terms = [
        f"{name(node.right_time)} {sign} {name(node.left_time)} "
        f"{'-' if bound < 0 else '+'} {interval(abs(bound))}"
        for sign, bound in ((">=", node.lower), ("<=", node.upper))
    ]
    return joins.joined(draft, node, left, right, terms)


LIVE: Forms = {
    nodes.Project: rows.project,
    nodes.Filter: rows.filter_,
    nodes.Unnest: rows.unnest,
    nodes.Retime: _retime,
    nodes.Union: _union,
    nodes.Window: _window,
    nodes.Aggregate: _aggregate,
    nodes.TableJoin: _table_join,
    nodes.IntervalJoin: _interval_join,
}
