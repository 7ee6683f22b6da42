"""Rewrites the bracket windows that have an exact form as ordinary windows and groups."""

from __future__ import annotations

from dataclasses import replace
from datetime import timedelta

from tidegate.diagnostics import Mistakes, ProgramError
from tidegate.dialects.dialect import FLINK
from tidegate.functions.aggregates import BUILT_IN
from tidegate.functions.calls import call
from tidegate.plan.brackets import NOW, Period, Tuples
from tidegate.plan.expressions import And, Column, Expression, Literal
from tidegate.plan.nodes import (
    Aggregate,
    Filter,
    Node,
    Over,
    OverCall,
    Project,
    SortKey,
    TableJoin,
    Unary,
    Unnest,
    Window,
)
from tidegate.plan.nodes.relations import Slide, Streamed
from tidegate.plan.types import INTERVAL, TIMESTAMP
from tidegate.plan.windows import MILLISECOND, Frame, Hop

_BOUNDS = ("bracket_start", "bracket_end", "bracket_time")
_INSTANT = "bracket_instant"
_HINT = "docs/export.md lists the bracket windows that it has"


def _refusal(what: str) -> ProgramError:
    return FLINK.refusal(what, hint=_HINT)


def as_stream(node: Streamed, zone: str) -> Node:
    """Return ordinary nodes that give the same rows. Each carries its evaluation's time."""
    chain: list[Unary] = []
    below = node.input
    while isinstance(below, Project | Filter | Unnest | Aggregate):
        chain.append(below)
        below = below.input
    if not isinstance(below, Slide) or below.time_column is None:
        raise _refusal("this changing relation")
    mistakes = Mistakes()
    with mistakes.gathered(below.span):
        stream, carried = _contents(node, below, chain, zone)
    mistakes.raise_any()
    for step in reversed(chain):
        kept = tuple((name, stream.column(name)) for name in carried)
        if isinstance(step, Project):
            stream = replace(step, input=stream, columns=(*step.columns, *kept))
        elif isinstance(step, Aggregate) and isinstance(below.extent, Tuples):
            frame = Frame("rows", 1 - below.extent.count, 0)
            calls = tuple(OverCall(name, each, frame, span=each.span) for name, each in step.calls)
            stream = Over(stream, (), (SortKey(_INSTANT),), calls, span=step.span)
        elif isinstance(step, Aggregate):
            stream = replace(step, input=stream, keys=(*step.keys, *kept))
        else:
            stream = replace(step, input=stream)
    instant = _earlier(stream.column(carried[0]), MILLISECOND if carried[1:] else 0)
    columns = ((node.instant, instant), *((name, stream.column(name)) for name in node.columns))
    return Project(stream, columns, span=node.span)


def _contents(
    node: Streamed, slide: Slide, chain: list[Unary], zone: str
) -> tuple[Node, tuple[str, ...]]:
    """Return a row for each evaluation that reports it, and the columns that say which."""
    source, time = slide.input, slide.input.column(slide.time_column or "")
    extent, sync = slide.extent, slide.sync
    columns = [(name, source.column(name)) for name in source.schema.names]
    each_once = Project(source, (*columns, (_INSTANT, time)), span=slide.span), (_INSTANT,)
    grouped = [step for step in chain if isinstance(step, Aggregate)]
    if isinstance(extent, Tuples) and _totals_at_each_row(node, slide, chain):
        return each_once
    if any(not step.keys for step in grouped):
        raise _refusal("this window with no GROUP BY, which has a row even while it is empty")
    is_new = extent == NOW or (extent is None and node.mode == "insertion" and not grouped)
    if is_new and slide.cadence is None and node.mode in ("insertion", "every"):
        if grouped and not source.bounded:
            raise _refusal("groups of each instant of a live stream")
        return each_once
    if not (isinstance(extent, Period) and isinstance(sync, Period) and slide.cadence == sync):
        raise _refusal("this bracket window")
    if node.mode != "every" or sync.shape.follows_clocks(zone):
        raise _refusal("this way of reporting a bracket window")
    # It holds the rows at its end and none at its start, and Flink's times are milliseconds.
    shape = Hop(extent.length, sync.length, MILLISECOND)
    windows: Node = Window(source, time.name, shape, _BOUNDS, span=slide.span)
    if extent != sync:
        windows = _while_full(windows, slide, sync)
    return windows, (_BOUNDS[1], _BOUNDS[0])


def _totals_at_each_row(node: Streamed, slide: Slide, chain: list[Unary]) -> bool:
    """Whether it is one total of the last few rows, which OVER gives."""
    steps = [step for step in chain if not isinstance(step, Project)]
    totals = [step for step in steps if isinstance(step, Aggregate)]
    is_one_total = len(totals) == 1 and totals[0] is steps[-1] and not totals[0].keys
    is_plain = isinstance(slide.extent, Tuples) and not (slide.keys or slide.extent.where)
    at_each_row = slide.sync == slide.cadence == Tuples(1) and node.mode == "every"
    return is_one_total and is_plain and at_each_row


def _while_full(windows: Node, slide: Slide, sync: Period) -> Node:
    """Reports start when the first window is full, and end at the boundary after the last row."""
    if not windows.bounded:
        raise _refusal("a live bracket window that waits until it is full")
    time = slide.input.column(slide.time_column or "")
    ends = tuple(
        (f"bracket_{each.name}", each.call([time], time=None))
        for each in BUILT_IN
        if each.name in ("min", "max")
    )
    first, last = (Column(name, TIMESTAMP) for name, _ in ends)
    start, end = map(windows.column, _BOUNDS[:2])
    full = call(">", start, _earlier(first, sync.length))
    begun = call("<=", _earlier(end, sync.length), last)
    extremes = Aggregate(slide.input, (), ends, span=slide.span)
    return TableJoin(windows, extremes, "inner", (), And((full, begun)), span=slide.span)


def _earlier(time: Expression, microseconds: int) -> Expression:
    length = Literal(timedelta(microseconds=microseconds), INTERVAL)
    return call("-", time, length) if microseconds else time
