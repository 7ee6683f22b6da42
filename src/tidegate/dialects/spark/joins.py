"""Joins. A pair whose condition fails is set aside, and neither of its rows is padded."""

from collections.abc import Sequence
from dataclasses import replace

from tidegate.dialects.spark.draft import Draft, ascending, some
from tidegate.dialects.spark.text import aliased, later, micros, name, over, plus, select
from tidegate.dialects.spark.ties import reads_tables
from tidegate.dialects.spark.views import CAUSE, HIDDEN, MET, WINDOW, Query, View
from tidegate.plan.nodes import (
    IntervalJoin,
    Join,
    Node,
    SortKey,
    TableJoin,
    TemporalJoin,
    WindowJoin,
)

_KINDS = {
    "inner": "JOIN",
    "left": "LEFT JOIN",
    "right": "RIGHT JOIN",
    "full": "FULL JOIN",
    "semi": "LEFT SEMI JOIN",
    "anti": "LEFT ANTI JOIN",
}
_LEFT, _RIGHT = HIDDEN + "left", HIDDEN + "right"
"""True in a pair that has a row of that side."""
_RIGHT_MET = HIDDEN + "right_met"
_DUE = HIDDEN + "due"
_VERSION = HIDDEN + "version"


def table_join(draft: Draft, node: TableJoin, left: View, right: View) -> Query:
    # Rows that wait for the end of another stream are no longer behind any watermark.
    carried = [each for each in left.carried if each == WINDOW or reads_tables(node.right)]
    return joined(draft, node, left, right, carried=carried)


def window_join(draft: Draft, node: WindowJoin, left: View, right: View) -> Query:
    ends = [side.window.end if side.window else None for side in node.inputs]
    left, right = map(draft.in_open_windows, (left, right), ends)
    left_end, right_end = (name(end or "") for end in ends)
    due = f"coalesce({left_end}, {right_end})" if node.keeps_unmatched_right else left_end
    return joined(draft, node, left, right, due=due)


def interval_join(draft: Draft, node: IntervalJoin, left: View, right: View) -> Query:
    left_time, right_time = name(node.left_time), name(node.right_time)
    lives, right_lives = max(node.upper, 0), max(-node.lower, 0)
    left = draft.on_time(left, node.left_time, lives + 1)
    right = draft.on_time(right, node.right_time, right_lives + 1)
    earliest, latest = later(left_time, node.lower), later(left_time, node.upper)
    terms = [f"{right_time} BETWEEN {earliest} AND {latest}"]
    # A row behind its watermark no longer finds the partners that have expired.
    if MET in left.carried:
        terms.append(f"coalesce({plus(micros(right_time), right_lives)} >= {MET}, TRUE)")
    if MET in right.carried:
        terms.append(f"coalesce({plus(micros(left_time), lives)} >= {_RIGHT_MET}, TRUE)")
    due = left_time
    if _gives_pairs(node):
        alone = later(left_time, lives), later(right_time, right_lives)
        due = f"greatest({left_time}, {right_time})"
        if node.kind != "inner":
            due = f"if({_LEFT} AND {_RIGHT}, {due}, coalesce({', '.join(alone)}))"
    return joined(draft, node, left, right, terms, due)


def temporal_join(draft: Draft, node: TemporalJoin, left: View, right: View) -> Query:
    """Rows and versions are sorted together, so no row meets all the versions of its key."""
    left = draft.on_time(left, node.left_time, 1)
    timeline, keys = _timeline(draft, node, left, right)
    in_time = over(keys, ascending(_DUE), "RANGE BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW")
    items = [_LEFT, f"max({_VERSION}) {in_time} AS {_VERSION}"]
    rows = draft.stage("versioned", select(items, timeline))
    items = [f"{_LEFT}.*", f"{_VERSION}.value.*", f"{_VERSION} IS NOT NULL AS {_RIGHT}"]
    rows = draft.stage("paired", select(items, rows, f"WHERE {_LEFT} IS NOT NULL"))
    matches = _RIGHT
    if node.condition is not None:
        cause = draft.printer.cause(node.condition)
        rows = draft.passing(rows, cause and f"if({_RIGHT}, {cause}, NULL)")
        matches = f"coalesce({_RIGHT} AND {draft.printer.operand(node.condition)}, FALSE)"
    order = ascending(node.left_time) + left.order
    if node.kind != "left":
        return draft.result(rows, order, f"WHERE {'NOT ' * (node.kind == 'anti')}{matches}")
    hidden = node.right.schema.names if node.condition else ()
    computed = {column: f"if({matches}, {name(column)}, NULL)" for column in hidden}
    return draft.result(rows, order, computed=computed)


def _timeline(draft: Draft, node: TemporalJoin, left: View, right: View) -> tuple[str, list[str]]:
    """Lay each left row at its time, and each version at the time from which it was known."""
    keys = [f"{HIDDEN}join_key_{number}" for number in range(len(node.keys))]
    columns = dict.fromkeys([*node.left.schema.names, *(key.column for key in left.order)])
    probes = [
        *map(aliased, (name(key.left) for key in node.keys), keys),
        aliased(micros(name(node.left_time)), _DUE),
        f"struct({', '.join(map(name, columns))}) AS {_LEFT}",
        f"NULL AS {_VERSION}",
    ]
    alike = [*(key.right for key in node.keys), node.right_time]
    right, position = draft.placed(right, node.right, alike)
    time, value = name(node.right_time), ", ".join(map(name, node.right.schema.names))
    versions = [
        *(name(key.right) for key in node.keys),
        f"greatest({micros(time)}, {MET})" if MET in right.carried else micros(time),
        "NULL",
        f"named_struct('time', {time}, 'position', {position}, 'value', struct({value}))",
    ]
    known = [f"{name(key.right)} IS NOT NULL" for key in node.keys if not key.nulls_match]
    where = f"WHERE {' AND '.join(known)}" if known else None
    both = f"{select(probes, left.name)}\nUNION ALL\n{select(versions, right.name, where)}"
    return draft.stage("timeline", both), keys


def joined(
    draft: Draft,
    node: Join,
    left: View,
    right: View,
    terms: Sequence[str] = (),
    due: str | None = None,
    carried: Sequence[str] = (),
) -> Query:
    """Rows go by `due`, then as their left rows did, then as their right rows did."""
    condition = node.condition
    cause = condition and draft.printer.cause(condition)
    marked = node.kind in ("left", "right", "full") and bool(cause or draft.manner.ordered)
    left = _side(draft, node.left, left, _LEFT, marked)
    right = _side(draft, node.right, right, _RIGHT, marked)
    keys = [f"{name(k.left)} {'<=>' if k.nulls_match else '='} {name(k.right)}" for k in node.keys]

    def join(kind: str, *more: str) -> str:
        on = "\n  AND ".join([*keys, *terms, *more]) or "TRUE"
        return f"{left.name} AS l\n{_KINDS[kind]} {right.name} AS r\n  ON {on}"

    rows = join(node.kind, *([draft.printer.operand(condition)] if condition else []))
    if condition and cause:
        holds, fails = draft.printer.operand(condition), f"({draft.printer.fails(condition)})"
        either = join(node.kind, f"({holds} OR {fails})")
        if _gives_pairs(node):
            cause = f"if({_LEFT} AND {_RIGHT}, {cause}, NULL)" if marked else cause
            pairs = draft.stage("pairs", select(["*", aliased(cause, CAUSE)], either))
        else:
            found = either if node.kind == "anti" else join("semi", holds, f"NOT {fails}")
            failed = select(["l.*", cause], join("inner", fails))
            both = f"{select(['*', f'NULL AS {CAUSE}'], found)}\nUNION ALL\n{failed}"
            pairs = draft.stage("pairs", both)
        rows = draft.passing(pairs, CAUSE)
    if due and draft.manner.ordered:
        rows = draft.stage("joined", select(["*", aliased(due, _DUE)], rows))
    order = ascending(due and _DUE, _LEFT if marked and node.keeps_unmatched_right else None)
    order += left.order + (right.order if _gives_pairs(node) else ())
    return draft.result(rows, order, carried=carried)


def _side(draft: Draft, node: Node, source: View, side: str, marked: bool) -> View:
    """Give a side's hidden columns names that the other side does not have."""
    hidden = [key.column for key in source.order if key.column not in node.schema]
    if not (marked or hidden or source.carried):
        return source
    names = {column: f"{side}_{column.removeprefix(HIDDEN)}" for column in hidden}
    items = [*map(name, node.schema.names), *(aliased(name(old), names[old]) for old in names)]
    if side == _LEFT:
        items += source.carried
    elif MET in source.carried:
        items.append(aliased(MET, _RIGHT_MET))
    items += [f"TRUE AS {side}"] * marked
    order: list[SortKey] = [replace(k, column=names.get(k.column, k.column)) for k in source.order]
    rows = draft.stage(side.removeprefix(HIDDEN), select(some(items), source.name))
    return replace(source, name=rows, order=tuple(order))


def _gives_pairs(node: Join) -> bool:
    return node.kind not in ("semi", "anti")
