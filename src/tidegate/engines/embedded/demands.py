"""What a plan asks of the way its input is read."""

from collections.abc import Callable, Iterator, Set

from tidegate.plan.brackets import Period
from tidegate.plan.builder.streaming import key_of
from tidegate.plan.nodes import (
    Aggregate,
    Filter,
    Node,
    Plan,
    Project,
    Scan,
    TableJoin,
    Union,
    Unnest,
    Window,
)
from tidegate.plan.nodes.contexts import Activate, Recall
from tidegate.plan.nodes.relations import Slide, Streamed, origins
from tidegate.plan.nodes.services import Invoke
from tidegate.plan.windows import Regular, Session

_BATCH_ROWS = 262_144
_SAMPLED_ROWS = 131_072
_CALLING_ROWS = 4_096
_CHANGING_ROWS = 65_536
_WHOLE_REPORTS = 2_048
_EXPANDED_ROWS = 4_000_000


def batch_rows(plan: Plan) -> int:
    """Return the most rows for one round, such that their copies in windows fit in memory."""
    copies = [
        node.shape.windows_per_row
        for node in plan.nodes
        if isinstance(node, Window) and isinstance(node.shape, Regular)
    ]
    # Looking up each row's instance takes a dozen arrays of the batch's length.
    most = _SAMPLED_ROWS if any(isinstance(node, Activate) for node in plan.nodes) else _BATCH_ROWS
    if any(node.retracts for node in plan.nodes):
        most = min([_CHANGING_ROWS, *_whole_reports(plan)])
    if any(isinstance(node, Invoke) for node in plan.nodes):
        most = _CALLING_ROWS
    return min(most, _EXPANDED_ROWS // max(copies, default=1))


def _whole_reports(plan: Plan) -> Iterator[int]:
    """Yield the most rows for a round in which each may have a whole relation reported."""
    for node in plan.nodes:
        if isinstance(node, Streamed) and node.mode == "every" and key_of(node.input) != ():
            for origin in origins(node.input):
                cadence = origin.cadence if isinstance(origin, Slide) else None
                if origin.time_column and not isinstance(cadence, Period):
                    yield _WHOLE_REPORTS * (cadence.count if cadence else 1)


def needs_time(plan: Plan, stream: str) -> bool:
    """Whether any step does more with the stream than take each row as it comes."""
    readers = _reach(plan, stream, _takes_rows_singly)
    return not all(_takes_rows_singly(node) for node in readers)


def needs_order(plan: Plan, stream: str) -> bool:
    """Whether the order of the stream's rows can show in a result, even when none is late.

    That is so as well if a row lacks one of the `recalled` columns.
    """

    def passes_on(node: Node) -> bool:
        is_grid = isinstance(node, Window) and not isinstance(node.shape, Session)
        return is_grid or isinstance(node, Recall) or _takes_rows_singly(node)

    reached = _reach(plan, stream, passes_on)
    ordered = {node for node in reached if passes_on(node)}
    return not ordered.isdisjoint(plan.outputs.values()) or not all(
        _ignores_order(node, ordered) for node in reached - ordered
    )


def recalled(plan: Plan, stream: str) -> set[str]:
    """Return the columns that a row of the stream takes from an earlier one, if it lacks them."""
    readers = _reach(plan, stream, _takes_rows_singly)
    return {name for node in readers if isinstance(node, Recall) for name in node.attributes}


def _reach(plan: Plan, stream: str, passes_on: Callable[[Node], bool]) -> set[Node]:
    """Return the stream's scans and what reads them, up to nodes that do not pass rows on."""
    reached: set[Node] = set()
    for node in plan.nodes:
        is_scan = isinstance(node, Scan) and node.name == stream
        if is_scan or any(source in reached and passes_on(source) for source in node.inputs):
            reached.add(node)
    return reached


def _takes_rows_singly(node: Node) -> bool:
    return isinstance(node, Scan | Project | Filter | Unnest | Union | TableJoin | Invoke)


def _ignores_order(node: Node, ordered: Set[Node]) -> bool:
    """Whether the order of these inputs shows only through rows that it counts as late."""
    if isinstance(node, Activate):
        return ordered.isdisjoint(_read_in_order(node))
    return isinstance(node, Aggregate) and not any(
        call.function.depends_on_order for _, call in node.calls
    )


def _read_in_order(node: Activate) -> Iterator[Node]:
    """Yield its inputs, but for those that it only samples."""
    for clause in node.clauses:
        if clause.source and not clause.period:
            yield clause.source.rows
        yield from (channel.rows for channel in clause.looked_up)
        yield from (each.heard for each in clause.instances)
