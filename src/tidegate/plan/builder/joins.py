"""Choosing the kind of join from its condition."""

from collections import Counter
from collections.abc import Iterable, Sequence

from tidegate.diagnostics import Span
from tidegate.frozen import frozen
from tidegate.plan.builder.columns import Names, as_columns, select
from tidegate.plan.builder.relations import kept_current
from tidegate.plan.builder.time import constant_length
from tidegate.plan.expressions import MIRRORED, Call, Column, Expression, conjunction, conjuncts
from tidegate.plan.nodes import IntervalJoin, JoinKey, JoinKind, Node, TableJoin, WindowJoin
from tidegate.plan.types import INTERVAL, NULL, TIMESTAMP
from tidegate.plan.windows import Hop, Timetabled

_SWAPPED: dict[JoinKind, JoinKind] = {
    "inner": "inner",
    "left": "right",
    "right": "left",
    "full": "full",
}


@frozen
class Equality:
    """A term that compares a value of the left side with one of the right."""

    term: Expression
    left: Expression
    right: Expression
    nulls_match: bool


@frozen
class _Bound:
    """A term that says `lower <= right time - left time <= upper`; None is no bound."""

    term: Expression
    times: tuple[str, str]
    lower: int | None
    upper: int | None


def join(
    left: Node,
    right: Node,
    kind: JoinKind,
    conditions: Iterable[Expression],
    *,
    span: Span | None = None,
) -> Node:
    """Join two nodes that share no column name, with the least state that the conditions allow."""
    terms = [term for condition in conditions for term in conjuncts(condition)]
    joined = _window_join(left, right, kind, terms, span)
    joined = joined or _interval_join(left, right, kind, terms, span)
    if joined is None:
        if kind in _SWAPPED and _streams(right) > _streams(left):
            joined = TableJoin(*_parts(right, left, _SWAPPED[kind], terms, span), span=span)
        else:
            joined = TableJoin(*_parts(left, right, kind, terms, span), span=span)
        joined = kept_current(joined)
    return select(joined, joined_names(left, right, kind), span=span)


def is_join_term(term: Expression, left: Node, right: Node) -> bool:
    """Whether a term of a later filter belongs in an inner join of these two.

    One that can fail stays in the filter, where a false term beside it hides the failure, unless
    the join needs it to find its pairs.
    """
    if term.columns <= set(left.schema.names) or term.columns <= set(right.schema.names):
        return False
    return not term.can_fail or bool(equalities([term], left, right) or _bound(term, left, right))


def joined_names(left: Node, right: Node, kind: JoinKind) -> tuple[str, ...]:
    return left.schema.names + (() if kind in ("semi", "anti") else right.schema.names)


def equalities(terms: Iterable[Expression], left: Node, right: Node) -> list[Equality]:
    found = []
    for term in terms:
        if isinstance(term, Call) and term.function.name in ("=", "is_not_distinct_from"):
            for x, y in (term.arguments, term.arguments[::-1]):
                if _reads(x, left) and _reads(y, right) and x.type != NULL:
                    found.append(Equality(term, x, y, term.function.name != "="))
    return found


def keyed(
    left: Node,
    right: Node,
    kind: JoinKind,
    keys: Sequence[Equality],
    terms: Sequence[Expression],
    span: Span | None,
) -> tuple[Node, Node, JoinKind, tuple[JoinKey, ...], Expression | None]:
    """Return the fields of a join on these keys, with the other terms as its condition."""
    names = Names(left.schema.names + right.schema.names)
    left, left_keys = as_columns(left, (key.left for key in keys), names, span)
    right, right_keys = as_columns(right, (key.right for key in keys), names, span)
    pairs = map(JoinKey, left_keys, right_keys, (key.nulls_match for key in keys))
    used = {key.term for key in keys}
    condition = conjunction(tuple(term for term in terms if term not in used))
    return left, right, kind, tuple(dict.fromkeys(pairs)), condition


def _parts(
    left: Node,
    right: Node,
    kind: JoinKind,
    terms: Sequence[Expression],
    span: Span | None,
    also: Sequence[Equality] = (),
) -> tuple[Node, Node, JoinKind, tuple[JoinKey, ...], Expression | None]:
    # A key is computed for every row, where no other term can hide its failure.
    keys = equalities(terms, left, right)
    safe = [key for key in keys if not key.term.can_fail]
    return keyed(left, right, kind, [*(safe or keys), *also], terms, span)


def _reads(value: Expression, node: Node) -> bool:
    return bool(value.columns) and all(name in node.schema for name in value.columns)


def _streams(node: Node) -> tuple[bool, bool]:
    return not node.bounded, bool(node.times or node.window)


def _window_join(
    left: Node, right: Node, kind: JoinKind, terms: Sequence[Expression], span: Span | None
) -> Node | None:
    ours, theirs = left.window, right.window
    if not (ours and theirs and ours.end and theirs.end):
        return None
    pairs = [(ours.end, theirs.end), (ours.time, theirs.time)]
    if ours.shape == theirs.shape and isinstance(ours.shape, Hop | Timetabled):
        pairs.append((ours.start, theirs.start))
    for key in equalities(terms, left, right):
        match key.left, key.right:
            case Column(name=x), Column(name=y) if (x, y) in pairs:
                ends = Equality(
                    key.term, left.column(ours.end), right.column(theirs.end), key.nulls_match
                )
                return WindowJoin(*_parts(left, right, kind, terms, span, [ends]), span=span)
    return None


def _interval_join(
    left: Node, right: Node, kind: JoinKind, terms: Sequence[Expression], span: Span | None
) -> Node | None:
    bounds = [bound for term in terms if (bound := _bound(term, left, right))]
    for times in dict.fromkeys(bound.times for bound in bounds):
        own = [bound for bound in bounds if bound.times == times]
        lower = max((b.lower for b in own if b.lower is not None), default=None)
        upper = min((b.upper for b in own if b.upper is not None), default=None)
        if lower is not None and upper is not None:
            others = [term for term in terms if all(term != bound.term for bound in own)]
            parts = _parts(left, right, kind, others, span)
            return IntervalJoin(*parts, *times, lower, upper, span=span)
    return None


def _bound(term: Expression, left: Node, right: Node) -> _Bound | None:
    if not isinstance(term, Call) or (operator := term.function.name) not in MIRRORED:
        return None
    weights: Counter[str] = Counter()
    first = _add_up(term.arguments[0], 1, weights)
    second = _add_up(term.arguments[1], -1, weights)
    ours = [name for name in weights if name in left.times]
    theirs = [name for name in weights if name in right.times]
    if first is None or second is None or len(weights) != 2 or not (ours and theirs):
        return None
    sign = weights[theirs[0]]
    if abs(sign) != 1 or weights[ours[0]] != -sign:
        return None
    # The term is now: sign * (right - left) + first + second <operator> 0.
    edge = -sign * (first + second)
    operator = operator if sign > 0 else MIRRORED[operator]
    lower = {"=": edge, ">=": edge, ">": edge + 1}.get(operator)
    upper = {"=": edge, "<=": edge, "<": edge - 1}.get(operator)
    return _Bound(term, (ours[0], theirs[0]), lower, upper)


def _add_up(value: Expression, sign: int, weights: Counter[str]) -> int | None:
    """Count the columns of a sum of times and lengths into `weights`, and return the rest."""
    if (length := constant_length(value)) is not None:
        return sign * length
    if isinstance(value, Column) and value.type == TIMESTAMP:
        weights[value.name] += sign
        return 0
    if isinstance(value, Call) and value.type in (TIMESTAMP, INTERVAL):
        second_sign = {"+": sign, "-": -sign}.get(value.function.name)
        if second_sign is not None:
            first = _add_up(value.arguments[0], sign, weights)
            second = _add_up(value.arguments[1], second_sign, weights)
            return None if first is None or second is None else first + second
    return None
