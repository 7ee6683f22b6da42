"""The order of the rows that key groups release together, and where it cannot be restored."""

from collections.abc import Iterable, Sequence

from tidegate.functions.aggregates import AggregateFunction
from tidegate.plan import nodes
from tidegate.plan.behaviour import VALUE
from tidegate.plan.expressions import Column
from tidegate.plan.nodes import Node, Plan, SortKey
from tidegate.plan.nodes.contexts import TIME, Publish, Recall
from tidegate.plan.nodes.partitions import FIRING_ORDER, Enclosed, KeyedRules
from tidegate.plan.nodes.patterns import Match
from tidegate.plan.nodes.relations import Streamed
from tidegate.plan.nodes.rows import new_names
from tidegate.plan.nodes.shares import Moves
from tidegate.plan.nodes.timetables import Carry, Periods
from tidegate.plan.windows import Regular, Session

_ONE_FOR_ONE = (nodes.Project, nodes.Filter, nodes.HoldBack, Recall)


def tie_order(node: Node) -> tuple[SortKey, ...]:
    """Return the columns that order the rows of one event. Rows that tie keep their own order."""
    if isinstance(node, Enclosed) and isinstance(body := node.body, Streamed):
        return SortKey(body.instant), *body.order
    if isinstance(node, KeyedRules):
        return FIRING_ORDER
    return tuple(SortKey(name) for name in dict.fromkeys(_columns(node)) if name)


def _columns(node: Node) -> tuple[str | None, ...]:
    start, end = (node.window.start, node.window.end) if node.window else (None, None)
    match node:
        case nodes.Aggregate():
            return end, start, *node.series_keys
        case nodes.Window(shape=Session(keys=keys)):
            return end, *keys
        case Carry(names=(start, _, _, *name)):
            return end, start, *name, *node.keys
        case nodes.Fill():
            return node.input.window.end if node.input.window else None, *node.keys
        case nodes.Over():
            return end if node.within_window else node.time, *node.keys
        case nodes.TopN():
            return end, *node.keys
        case Publish(gathers=True):
            return tuple(name for name in node.schema.names if name != VALUE)
        case nodes.WindowJoin():
            return end, *_columns(node.left)
        case nodes.TemporalJoin():
            return (node.left_time,)
        case Moves():
            return (TIME,)
    return ()


def has_a_row_for_each_event(node: Node) -> bool:
    """Whether its rows are input rows, each at most once."""
    while isinstance(node, _ONE_FOR_ONE) or _looks_up_one_row(node):
        node = node.inputs[0]
    return isinstance(node, nodes.Scan)


def _looks_up_one_row(node: Node) -> bool:
    if not (isinstance(node, nodes.TableJoin) and is_lookup(node)):
        return False
    table, key = node.right, tuple(each.right for each in node.keys)
    while isinstance(table, nodes.Project):
        sources = (dict(table.columns)[name] for name in key)
        table, key = table.input, tuple(each.name for each in sources if isinstance(each, Column))
    if isinstance(table, nodes.TopN) and (table.count, table.method) == (1, "row_number"):
        return set(table.keys) <= set(key)
    return node.kind in ("semi", "anti")


def is_lookup(node: nodes.TableJoin) -> bool:
    """Whether each left row passes as it comes, since the right side is there from the start."""
    return not node.keeps_unmatched_right and is_table(node.right)


def is_table(node: Node) -> bool:
    return not any(each.time for each in Plan({"": node}).nodes if isinstance(each, nodes.Scan))


def _are_input_rows(node: Node) -> bool:
    """Whether each of its rows has the event of an input row, whose copies stay together."""
    if isinstance(node, nodes.TableJoin):
        return is_lookup(node) and _are_input_rows(node.left)
    passes = isinstance(node, (*_ONE_FOR_ONE, nodes.Scan, nodes.Unnest, nodes.Union))
    return passes and all(map(_are_input_rows, node.inputs))


def needs_its_order(node: Node, key: Sequence[str], plan: Plan) -> bool:
    """Whether ties go by their rows' arrival, which no column tells, and a result depends on that.

    Only the rows of one group agree on `key`, so a reader with that key sees them in order.
    """
    if isinstance(node, nodes.IntervalJoin) and node.kind == "inner":
        by_arrival = not all(map(has_a_row_for_each_event, node.inputs))
    else:
        is_joined = isinstance(node, nodes.Join | Match | Streamed)
        by_arrival = is_joined and not _are_input_rows(node)
    return by_arrival and _shows(node, tuple(key), plan, set())


def _shows(node: Node, key: tuple[str, ...], plan: Plan, seen: set[object]) -> bool:
    for reader in plan.consumers[node]:
        if (reader, key) not in seen:
            seen.add((reader, key))
            onward = _passed_on(reader, key)
            if _reads_order(reader, key) if onward is None else _shows(reader, onward, plan, seen):
                return True
    return False


def _passed_on(node: Node, key: tuple[str, ...]) -> tuple[str, ...] | None:
    """Return the key after a step that only keeps the order of its rows, or None for another."""
    match node:
        case nodes.Project(columns=columns):
            names = new_names(columns)
            return tuple(names[name] for name in key) if set(key) <= set(names) else ()
        case nodes.Filter() | nodes.Unnest() | nodes.HoldBack() | nodes.Retime(delay=None):
            return key
        case nodes.Window(shape=Regular()) | Periods():
            return key
        case nodes.Union() | nodes.TableJoin() | nodes.WindowJoin() | nodes.IntervalJoin():
            return ()
        case nodes.Sort(limit=None):
            return ()
    return None


def _reads_order(node: Node, key: tuple[str, ...]) -> bool:
    own: Iterable[str] = ()
    match node:
        case nodes.Aggregate(keys=keys, calls=calls) if not node.retracts:
            if not any(AggregateFunction.of(call).depends_on_order for _, call in calls):
                return False
            own = (value.name for _, value in keys if isinstance(value, Column))
        case (
            nodes.Over(keys=names)
            | nodes.TopN(keys=names)
            | Carry(keys=names)
            | nodes.Window(shape=Session(keys=names))
        ):
            own = names
    return not (key and set(key) <= set(own))
