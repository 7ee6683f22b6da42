"""Gives each row its windows."""

from tidegate.dialects.dialect import SPARK
from tidegate.dialects.spark.draft import Draft, ascending
from tidegate.dialects.spark.grid import Grid
from tidegate.dialects.spark.text import aliased, later, micros, name, over, plus, select
from tidegate.dialects.spark.views import HIDDEN, LAST_COPY, MET, WINDOW, Query, View
from tidegate.plan.nodes import Window
from tidegate.plan.windows import MILLISECOND, Session

_TICK = HIDDEN + "tick"
_BEFORE = HIDDEN + "before"
_CLOSED = (
    "A row came after its session closed. Export again with these files, or with --order time."
)


def window(draft: Draft, node: Window, source: View) -> Query:
    if isinstance(node.shape, Session):
        return _sessions(draft, node, node.shape, source)
    grid = Grid(node.shape, draft.zone)
    time = later(name(node.time_column), -node.includes_end)
    if grid.is_sparks_own:
        rows = with_column(draft, source.name, grid.own_window(time), WINDOW)
        start, end = f"{WINDOW}.start", f"{WINDOW}.end"
    else:
        rows = _with_ticks(draft, grid, source, time)
        start, end = grid.start(_TICK), grid.end(_TICK)
    order = source.order + (() if grid.tumbles else ascending(node.names[1], node.names[0]))
    computed, carried = bounds(node, start, end), source.carried
    if MET in carried and LAST_COPY not in carried and not grid.tumbles:
        tick = micros(start) if grid.is_sparks_own else _TICK
        computed[LAST_COPY] = f"{tick} = {grid.final_tick(grid.reading(time))}"
        carried += (LAST_COPY,)
    return draft.result(rows, order, computed=computed, carried=carried)


def bounds(node: Window, start: str, end: str) -> dict[str, str]:
    return dict(zip(node.names, (start, end, later(end, -MILLISECOND)), strict=True))


def with_column(draft: Draft, source: str, sql: str, column: str) -> str:
    return draft.stage("windows", select(["*", aliased(sql, column)], source))


def _with_ticks(draft: Draft, grid: Grid, source: View, time: str) -> str:
    reading = grid.reading(time)
    if grid.tumbles:
        return with_column(draft, source.name, grid.tick(reading), _TICK)
    rows = with_column(draft, source.name, f"explode({grid.ticks(reading)})", _TICK)
    if not grid.follows_clocks:
        return rows
    return draft.stage("windows", select(["*"], rows, f"WHERE {grid.differs_from_next(_TICK)}"))


def _sessions(draft: Draft, node: Window, shape: Session, source: View) -> Query:
    time, start = name(node.time_column), node.names[0]
    in_time = over(shape.keys, ascending(node.time_column))
    rows = with_column(draft, source.name, f"lag({time}) {in_time}", _BEFORE)
    joins = f"{micros(time)} - {micros(_BEFORE)} <= {shape.gap}L"
    if MET in source.carried:
        # Where a row has found its session closed, what follows depends on each row before it.
        closes = plus(micros(f"if({joins}, {_BEFORE}, {time})"), shape.gap - MILLISECOND)
        stop = f"  THEN raise_error({SPARK.text(_CLOSED)}) ELSE TRUE END"
        rows = draft.stage("open", select(["*"], rows, f"WHERE CASE WHEN {closes} <= {MET}", stop))
    rows = with_column(draft, rows, f"max(if({joins}, NULL, {time})) {in_time}", start)
    end = later(f"max({time}) {over([*shape.keys, start])}", shape.gap)
    order = ascending(node.names[1], *shape.keys, node.time_column) + source.order
    return draft.result(rows, order, computed=bounds(node, name(start), end))
