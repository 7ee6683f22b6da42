"""The steps that depend on the order of rows."""

from __future__ import annotations

from dataclasses import replace

from tidegate.diagnostics import Mistakes
from tidegate.dialects.aggregates import AggregatePrinter, row_expressions
from tidegate.dialects.dialect import FLINK
from tidegate.dialects.flink.groups import unless_overflowing
from tidegate.dialects.flink.views import Script, View, listed, quoted, select
from tidegate.dialects.flink.windows import (
    TIES,
    require_plain_keys,
    require_time,
    require_window,
)
from tidegate.functions.aggregates import AggregateFunction
from tidegate.plan.names import unused
from tidegate.plan.nodes import Limit, Over, OverCall, Sort, SortKey, TopN
from tidegate.plan.nodes.ordering import ALL_RANKS
from tidegate.plan.types import DOUBLE
from tidegate.plan.windows import Frame

_SEE_TIES = ("rank", "dense_rank", "percent_rank")
_SUBTRACTS = "Flink subtracts the rows that leave a frame, so a huge DOUBLE spoils later sums."


def order_by(script: Script, source: View, order: tuple[SortKey, ...]) -> str:
    printer = AggregatePrinter(script.printer(source))
    return listed("ORDER BY", [printer.sort_key(key) for key in order]) if order else ""


def over(script: Script, name: str, node: Over, source: View) -> View:
    """A live job takes one frame in a query, so each gets a view of its own."""
    require_plain_keys(node, node.keys)
    if script.live:
        require_time(script, source, "OVER")
        if not node.follows_time or len(node.order) > 1:
            raise FLINK.refusal("a live OVER that is not ordered by the time column alone")
    source = script.sifted(name, source, (x for o in node.calls for x in row_expressions(o.call)))
    frames: dict[tuple[Frame, bool] | None, list[OverCall]] = {}
    for each in node.calls:
        frame = (each.frame, AggregateFunction.of(each.call).needs_over) if script.live else None
        frames.setdefault(frame, []).append(each)
    mistakes = Mistakes()
    for calls in frames.values():
        printer = AggregatePrinter(script.printer(source), "arrival", script.live)
        items = {column: quoted(column) for column in source.columns}
        causes: list[str] = []
        for each in calls:
            with mistakes.gathered(each.span):
                _check_frame(script, node, each)
                items[each.name] = printer.over(node, each)
                causes += filter(None, [printer.over_cause(node, each)])
        view = replace(source, columns=tuple(items), window=(), order=())
        source = unless_overflowing(script, name, view, items, causes, source)
    mistakes.raise_any()
    return source


def _check_frame(script: Script, node: Over, over: OverCall) -> None:
    function, frame = AggregateFunction.of(over.call), over.frame
    is_whole = (frame.start, frame.end) == (None, None) and not function.needs_over
    if function.depends_on_order or (frame.unit == "rows" and not is_whole):
        if not node.order:
            raise FLINK.refusal("rows in the order of their input", hint="add an ORDER BY")
        if function.name not in _SEE_TIES:
            script.note(TIES, over.span)
    if script.live and frame.start and over.call.type == DOUBLE and function.name in ("sum", "avg"):
        script.note(_SUBTRACTS, over.span)
    if script.live and function.name != "lag" and (frame.end or function.name in _SEE_TIES):
        raise FLINK.refusal(f"`{function.name}` over this frame of a live stream")


def top_n(script: Script, name: str, node: TopN, source: View) -> View:
    require_plain_keys(node, node.keys)
    if script.live:
        require_window(script, source, node.input, "a top-N")
        if node.method != "row_number" or node.count == ALL_RANKS:
            raise FLINK.refusal("a live ranking that is not the first few by ROW_NUMBER")
    if not node.order:
        raise FLINK.refusal("rows in the order of their input", hint="add an ORDER BY")
    if node.method == "row_number":
        script.note(TIES, node.span)
    keys = dict.fromkeys([*(source.window if node.window else ()), *node.keys])
    partition = f"PARTITION BY {', '.join(map(quoted, keys))} " if keys else ""
    printer = AggregatePrinter(script.printer(source))
    order = "ORDER BY " + ", ".join(
        printer.sort_key(key)
        if node.method == "row_number"
        else printer.rank_key(key, node.schema.types[key.column])
        for key in node.order
    )
    rank = node.rank or unused("place", source.columns)
    ranking = {rank: f"{node.method.upper()}() OVER ({partition}{order})"}
    ranked = script.extended(f"{name}_ranked", source, ranking)
    columns = ranked.columns if node.rank else source.columns
    best = f"WHERE {quoted(rank)} <= {node.count}" if node.count != ALL_RANKS else ""
    name = script.create(name, select(map(quoted, columns), ranked, best))
    window = source.window if node.window else ()
    return replace(source, name=name, columns=columns, window=window, order=())


def sort(script: Script, name: str, node: Sort, source: View) -> View:
    """A view has no order, so that is left to whatever reads it."""
    source = replace(source, order=node.order, window=())
    return source if node.limit is None else _first(script, name, source, node.limit, 0)


def limit(script: Script, name: str, node: Limit, source: View) -> View:
    if not source.order or node.count is None:
        raise FLINK.refusal("this LIMIT or OFFSET", hint="give it an ORDER BY and a LIMIT")
    return _first(script, name, source, node.count, node.offset)


def _first(script: Script, name: str, source: View, count: int, skipped: int) -> View:
    script.note(TIES)
    limit = f"LIMIT {count}" + f" OFFSET {skipped}" * bool(skipped)
    query = select(["*"], source, order_by(script, source, source.order), limit)
    return replace(source, name=script.create(name, query))
