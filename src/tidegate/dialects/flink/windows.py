"""Windows, which Flink lays on the wall clock, and what a live step needs of them."""

from __future__ import annotations

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from tidegate.dialects.dialect import FLINK
from tidegate.dialects.flink.views import Script, View, aliased, plain_view, quoted, select
from tidegate.functions.sql.times import (
    flink_utc_clock,
    from_flink_utc_clock,
    interval,
)
from tidegate.plan.names import unused
from tidegate.plan.nodes import Node, Window
from tidegate.plan.types import DOUBLE
from tidegate.plan.windows import HOUR, MILLISECOND, Cumulate, Monthly, Regular, Session

TIES = "Rows that tie in an order may be taken in any, and not in that in which they came."
_BOUNDS = ("window_start", "window_end", "window_time")
_FROM_LOCAL = "CAST({} AS TIMESTAMP_LTZ(3))"
_FROM_UTC = from_flink_utc_clock("{}")
_YEARS_AHEAD, _YEARS_IN_FILES = 4, 10
"""A zone's clocks count as changing if they will, or did within the likely age of a file."""


def length(microseconds: int) -> str:
    return interval(microseconds, with_precision=True)


def require_time(script: Script, source: View, what: str) -> None:
    if script.live and not source.timed:
        hint = "an earlier join or step left Flink without a watermark for its time"
        raise FLINK.refusal(f"{what} at this point of a live stream", hint=hint)


def require_window(script: Script, source: View, node: Node, what: str) -> None:
    require_time(script, source, what)
    if script.live and node.window and isinstance(node.window.shape, Session):
        hint = "of sessions, it can only total each by all of its keys, with nothing that can fail"
        raise FLINK.refusal(f"{what} of these sessions in a live stream", hint=hint)
    if script.live and not source.window:
        hint = "take the windows of the union or the join, and not of its parts"
        raise FLINK.refusal(f"{what} of these windows in a live stream", hint=hint)


def require_plain_keys(node: Node, keys: tuple[str, ...]) -> None:
    for key in keys:
        if node.schema.types[key] == DOUBLE:
            hint = "it tells 0.0 from -0.0: cast the key to DECIMAL or BIGINT"
            raise FLINK.refusal(f"the DOUBLE `{key}` as a key", hint=hint)


def window(script: Script, name: str, node: Window, source: View) -> View:
    require_time(script, source, "a window")
    if node.includes_end:
        raise FLINK.refusal("a window that includes its end")
    if isinstance(node.shape, Monthly):
        raise FLINK.refusal("windows of calendar months")
    shape, items = node.shape, source.instants()
    if isinstance(shape, Session):
        require_plain_keys(node, shape.keys)
        if not script.live:
            return _sessions(script, name, node, shape, source)
    on_wall, offset = _placement(script, shape)
    time = node.time_column
    if not (script.live or script.zone == "UTC"):
        instant, time = items[time], unused("clock", items)
        items[time] = f"CAST({instant} AS TIMESTAMP(3))" if on_wall else flink_utc_clock(instant)
    # Flink names the columns that it adds, so any others of those names step aside.
    apart = {old: unused(f"own_{old}", items) if old in _BOUNDS else old for old in items}
    table = str(source)
    if any(sql != quoted(apart[old]) for old, sql in items.items()):
        ready = select(aliased({apart[old]: sql for old, sql in items.items()}), source)
        table = quoted(script.create(f"{name}_input", ready))
    if isinstance(shape, Session):
        keys = ", ".join(quoted(apart[key]) for key in shape.keys)
        table += f" PARTITION BY ({keys})" if keys else ""
    function, lengths = _function(shape, offset)
    arguments = ", ".join([f"TABLE {table}", f"DESCRIPTOR({quoted(apart[time])})", *lengths])
    clock = _FROM_LOCAL if on_wall else _FROM_UTC
    columns = {old: quoted(apart[old]) for old in node.input.schema.names}
    columns |= dict(zip(node.names, _BOUNDS, strict=True))
    if time != node.time_column:
        columns[node.names[2]] = f"{clock.format('window_end')} - {length(MILLISECOND)}"
    name = script.create(name, select(aliased(columns), f"TABLE({function}({arguments}))"))
    bounds, single = node.names[:2], source if function in ("HOP", "CUMULATE") else None
    return View(name, tuple(columns), dict.fromkeys(bounds, clock), bounds, single=single)


def _sessions(script: Script, name: str, node: Window, shape: Session, source: View) -> View:
    """A batch job has no SESSION. One starts at each row that is over a gap after the last."""
    time, gap = source.instants()[node.time_column], length(shape.gap)
    keys = [*map(quoted, shape.keys)]
    rows = (f"PARTITION BY {', '.join(keys)} " if keys else "") + f"ORDER BY {time}"
    start, end, last = node.names
    before = unused("time_before", [*source.columns, *node.names])
    previous = f"MAX({time}) OVER ({rows} ROWS BETWEEN 1 PRECEDING AND 1 PRECEDING)"
    first = f"CASE WHEN {before} IS NULL OR {time} > {before} + {gap} THEN {time} END"
    source = script.extended(f"{name}_gaps", source, {before: previous})
    begun = unused("session_start", [*source.columns, *node.names])
    # Flink's planner fails on the bare result of one OVER in another.
    latest = f"COALESCE(MAX({first}) OVER ({rows}), {time})"
    source = script.extended(f"{name}_starts", source, {begun: latest})
    ending = f"MAX({time}) OVER (PARTITION BY {', '.join([*keys, begun])}) + {gap}"
    columns = {column: source.instants()[column] for column in node.input.schema.names}
    columns |= {start: begun, end: ending, last: f"{ending} - {length(MILLISECOND)}"}
    return plain_view(script.create(name, select(aliased(columns), source)), node)


def _function(shape: Regular | Session, offset: int) -> tuple[str, list[str]]:
    if isinstance(shape, Session):
        return "SESSION", [length(shape.gap)]
    shift = [length(offset)] if offset else []
    if isinstance(shape, Cumulate):
        return "CUMULATE", [length(shape.step), length(shape.size), *shift]
    if shape.size == shape.step:
        return "TUMBLE", [length(shape.size), *shift]
    if shape.size % shape.step:
        raise FLINK.refusal("a HOP whose size is not a multiple of its slide")
    return "HOP", [length(shape.step), length(shape.size), *shift]


def _placement(script: Script, shape: Regular | Session) -> tuple[bool, int]:
    """Return whether the windows lie on the zone's clock or else on UTC's, and their offset."""
    zone, today = script.zone, datetime.now()
    days = range(0 if script.live else -365 * _YEARS_IN_FILES, 365 * _YEARS_AHEAD, 10)
    shifts = {ZoneInfo(zone).utcoffset(today + timedelta(day)) or timedelta() for day in days}
    if script.live and len(shifts) > 1:
        hint = "its windows lose or merge rows when the clocks change: use the zone UTC"
        raise FLINK.refusal(f"windows of a live stream in {zone}", hint=hint)
    if isinstance(shape, Session):
        return True, 0
    origin, period = shape.origin(zone), shape.size if isinstance(shape, Cumulate) else shape.step
    if not shape.follows_clocks(zone):
        shift = shifts.pop() // timedelta.resolution if script.live else 0
        return script.live or zone == "UTC", (origin + shift) % period
    is_hourly = shape.step > HOUR and not (shape.step % HOUR or shape.offset % HOUR)
    if len(shifts) > 1 and not (is_hourly and max(shifts) - min(shifts) == timedelta(hours=1)):
        hint = "use windows that start and end on whole hours, or the zone UTC"
        raise FLINK.refusal(f"these windows where the clocks of {zone} change", hint=hint)
    return True, origin % period
