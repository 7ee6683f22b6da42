"""What each step of a plan does, in words that the text and the pictures share."""

from collections.abc import Iterable
from textwrap import wrap

from tidegate.frozen import frozen
from tidegate.optimizer.explain.patterns import describe_match
from tidegate.optimizer.explain.relations import describe_relation
from tidegate.optimizer.explain.services import describe_calls
from tidegate.optimizer.explain.sql import (
    frame_bounds,
    identifier,
    identifiers,
    interval,
    ordering,
    sql,
)
from tidegate.optimizer.rewriting import count_readers
from tidegate.plan import nodes
from tidegate.plan.expressions import Column, Computation
from tidegate.plan.nodes import Node, Plan
from tidegate.plan.nodes.ordering import ALL_RANKS
from tidegate.plan.nodes.patterns import Match
from tidegate.plan.nodes.relations import Origin, Streamed
from tidegate.plan.nodes.services import Beats, Invoke
from tidegate.plan.nodes.timetables import Carry, Periods
from tidegate.plan.nodes.training import Train
from tidegate.plan.types import TIMESTAMP
from tidegate.plan.windows import MONTH, Cumulate, Monthly, Session, Timetabled

_CAPTION_WIDTH = 52


@frozen
class Step:
    number: int
    title: str
    details: tuple[str, ...]
    place: str | None
    shared: bool
    unbounded_state: str | None

    @property
    def heading(self) -> str:
        return f"{self.number}. {self.title}"

    @property
    def notes(self) -> list[str]:
        return [note for note in (self.place, "shared" * self.shared) if note]

    @property
    def lines(self) -> list[str]:
        warning = [f"state has no bound: {self.unbounded_state}"] if self.unbounded_state else []
        return [*self.details, *warning]

    @property
    def caption(self) -> list[str]:
        """All but the heading, in lines short enough for a box."""
        lines = [*self.lines, ", ".join(self.notes)]
        return [part for line in lines for part in wrap(line, _CAPTION_WIDTH)]


def describe_steps(plan: Plan) -> dict[Node, Step]:
    """Describe every step, numbered in the order in which they run."""
    readers = count_readers(plan)
    steps: dict[Node, Step] = {}
    for number, node in enumerate(plan.nodes, start=1):
        title, *details = filter(None, _describe(node))
        if node.retracts and isinstance(node, nodes.Aggregate | nodes.Join | nodes.TopN):
            title = f"Changing {title.removeprefix('Table ').lower()}"
        if isinstance(node, nodes.Join):
            left, right = steps[node.left].number, steps[node.right].number
            details.insert(0, f"left: step {left}, right: step {right}")
        place = f"{node.span.source.name}:{node.span.line}" if node.span else None
        shared = readers[node] > 1
        steps[node] = Step(number, title, tuple(details), place, shared, node.unbounded_state)
    return steps


def _describe(node: Node) -> list[str]:
    """Return a title and then details, of which some may be empty."""
    match node:
        case nodes.Scan():
            return [
                f"Scan {identifier(node.name)}{' (live)' * node.live}",
                f"reads {identifiers(node.schema.names) or 'no column'}",
                _clause("time column", identifiers(node.times)),
            ]
        case nodes.Values():
            return ["Values", f"rows: {len(node.rows)}", identifiers(node.schema.names)]
        case nodes.Project():
            return ["Project", *_definitions(node.columns)]
        case nodes.Filter():
            return ["Filter", sql(node.condition)]
        case nodes.Retime():
            return ["Retime", f"time column {identifier(node.time_column)}"]
        case nodes.Unnest():
            added = identifiers(filter(None, (node.element, node.ordinality)))
            return ["Left unnest" if node.outer else "Unnest", f"{sql(node.array)} AS {added}"]
        case nodes.Window() | Periods():
            return _window(node)
        case Carry():
            shape, *lengths = filter(None, _window(node))
            quiet = "also for keys with no row" * any(
                call.function.holds_state for _, call in node.calls
            )
            windows, keys = f"{shape.lower()} {', '.join(lengths)}", identifiers(node.keys)
            details = _clause("for each", keys), *_definitions(node.calls), quiet
            return ["Window aggregate, carried over", windows, *details]
        case nodes.Aggregate():
            keys = _clause("group by", ", ".join(_definitions(node.keys)))
            title = "Window aggregate" if node.window else "Aggregate"
            return [title, keys, *_definitions(node.calls)]
        case nodes.Fill():
            methods = (f"{identifier(name)} with {how.upper()}" for name, how in node.methods)
            return ["Fill gaps", _clause("for each", identifiers(node.keys)), *methods]
        case nodes.Join():
            return _join(node)
        case Train():
            own = f"{node.clusters} clusters, scale {node.scale}" * bool(node.clusters)
            return [f"Train {node.method}", f"on {identifiers(node.input.schema.names)}", own]
    return _ordered(node)


def _ordered(node: Node) -> list[str]:
    match node:
        case nodes.Over():
            by_time = any(node.schema.types[key.column] == TIMESTAMP for key in node.order)
            calls = (
                f"{identifier(over.name)} = {sql(over.call)} "
                + frame_bounds(over.frame, by_time=by_time)
                for over in node.calls
            )
            return ["Over", *_partitions(node), *calls]
        case Origin() | Streamed():
            return describe_relation(node)
        case Match():
            return describe_match(node)
        case nodes.TopN():
            top = f"{'Window top' if node.window else 'Top'} {node.count}"
            return [
                "Rank" if node.count == ALL_RANKS else top,
                *_partitions(node),
                f"{identifier(node.rank)} = {node.method.upper()}()" if node.rank else "",
                f"after {node.skipped}" if node.skipped else "",
            ]
        case nodes.Sort():
            limit = "" if node.limit is None else f"first {node.limit}"
            return ["Sort", f"order by {ordering(node.order)}", limit]
        case nodes.Limit():
            limit = "" if node.count is None else f"first {node.count}"
            return ["Limit", limit, f"after {node.offset}" if node.offset else ""]
        case Invoke() | Beats():
            return describe_calls(node)
    return node.description


def _partitions(node: nodes.Over | nodes.TopN) -> list[str]:
    return [
        _clause("partition by", identifiers(node.keys)),
        _clause("order by", ordering(node.order)),
    ]


def _window(node: nodes.Window | Periods | Carry) -> list[str]:
    shape, time = node.shape, f"on {identifier(node.time_column)}"
    if isinstance(shape, Session):
        keys = _clause("partition by", identifiers(shape.keys))
        return ["Session", f"{time}, gap {interval(shape.gap)}", keys]
    if isinstance(shape, Timetabled):
        return ["Periods", time]

    def length(value: int) -> str:
        in_months = isinstance(shape, Monthly) and value >= MONTH
        return f"INTERVAL '{value // MONTH}' MONTH" if in_months else interval(value)

    size = f"{time}, size {length(shape.size)}"
    offset = f"offset {interval(shape.offset)}" if shape.offset else ""
    if shape.size == shape.step:
        return ["Tumble", size, offset]
    title = "Cumulate" if isinstance(shape, Cumulate) else "Hop"
    return [title, size, f"step {length(shape.step)}", offset]


def _join(node: nodes.Join) -> list[str]:
    terms = [
        f"{identifier(key.left)} {'IS NOT DISTINCT FROM' if key.nulls_match else '='} "
        + identifier(key.right)
        for key in node.keys
    ]
    timing = ""
    if isinstance(node, nodes.IntervalJoin):
        distance = f"{identifier(node.right_time)} - {identifier(node.left_time)}"
        timing = f"{distance} BETWEEN {interval(node.lower)} AND {interval(node.upper)}"
    elif isinstance(node, nodes.TemporalJoin):
        timing = f"the version whose {identifier(node.right_time)} is the last"
        timing += f" at or before {identifier(node.left_time)}"
    title = f"{type(node).__name__.removesuffix('Join')} join ({node.kind})"
    condition = "" if node.condition is None else f"where {sql(node.condition)}"
    return [title, _clause("on", " AND ".join(terms)), timing, condition]


def _definitions(columns: Iterable[tuple[str, Computation]]) -> list[str]:
    """Return one line of the columns that are passed on, and one for each that is computed."""
    kept, computed = [], []
    for name, value in columns:
        if isinstance(value, Column) and value.name == name:
            kept.append(name)
        elif name.casefold() == sql(value).casefold():
            computed.append(sql(value))
        else:
            computed.append(f"{identifier(name)} = {sql(value)}")
    return [identifiers(kept), *computed] if kept else computed


def _clause(words: str, text: str) -> str:
    return text and f"{words} {text}"
