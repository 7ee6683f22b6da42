"""Expressions and their parts, spelt as SQL."""

from collections.abc import Iterable
from datetime import date, datetime, time, timedelta
from functools import lru_cache

from tidegate.functions.sql import times
from tidegate.plan.expressions import (
    AggregateCall,
    And,
    Call,
    Case,
    Column,
    Computation,
    Connective,
    Literal,
)
from tidegate.plan.nodes import SortKey
from tidegate.plan.windows import Frame

MAX_TEXT = 400
"""An expression that uses a part many times is far longer in writing than in memory."""

_OR, _AND, _NOT, _COMPARISON, _SUM, _PRODUCT, _ATOM = range(7)
_INFIX = {
    **dict.fromkeys(("=", "<>", "<", "<=", ">", ">="), _COMPARISON),
    **dict.fromkeys(("is_distinct_from", "is_not_distinct_from"), _COMPARISON),
    **dict.fromkeys(("like", "ilike", "similar_to"), _COMPARISON),
    **dict.fromkeys(("+", "-", "||"), _SUM),
    **dict.fromkeys(("*", "/", "%"), _PRODUCT),
}
_POSTFIX = ("is_null", "is_not_null", "is_true", "is_false")


def sql(term: Computation) -> str:
    return _within(term, _OR)


def identifier(name: str) -> str:
    return name if name.isidentifier() else _quoted(name, '"')


def identifiers(names: Iterable[str]) -> str:
    return ", ".join(map(identifier, names))


def interval(length: int) -> str:
    return times.interval(length) if length else "INTERVAL '0' SECOND"


def ordering(keys: Iterable[SortKey]) -> str:
    return ", ".join(
        identifier(key.column) + " DESC" * key.descending + " NULLS FIRST" * key.nulls_first
        for key in keys
    )


def frame_bounds(frame: Frame, *, by_time: bool) -> str:
    def bound(offset: float | None, unbounded: str) -> str:
        if offset is None:
            return f"UNBOUNDED {unbounded}"
        if offset == 0:
            return "CURRENT ROW"
        size = interval(int(abs(offset))) if by_time and frame.unit == "range" else abs(offset)
        return f"{size} {'PRECEDING' if offset < 0 else 'FOLLOWING'}"

    start, end = bound(frame.start, "PRECEDING"), bound(frame.end, "FOLLOWING")
    return f"{frame.unit.upper()} BETWEEN {start} AND {end}"


@lru_cache(maxsize=4096)
def _within(term: Computation, least_binding: int) -> str:
    text, binding = _spelt(term)
    if len(text) > MAX_TEXT:
        text = text[:MAX_TEXT] + "..."
    return f"({text})" if binding < least_binding else text


def _spelt(term: Computation) -> tuple[str, int]:
    """Return the text, and how tightly its outermost operator binds."""
    match term:
        case Column():
            return identifier(term.name), _ATOM
        case Literal():
            return _constant(term.value), _ATOM
        case Connective():
            word, binding = (" AND ", _AND) if isinstance(term, And) else (" OR ", _OR)
            return word.join(_within(part, binding) for part in term.terms), binding
        case Case():
            branches = "".join(
                f"WHEN {sql(when)} THEN {sql(then)} " for when, then in term.branches
            )
            return f"CASE {branches}ELSE {sql(term.otherwise)} END", _ATOM
        case AggregateCall():
            return _aggregate(term), _ATOM
    assert isinstance(term, Call)
    return _call(term)


def _call(call: Call) -> tuple[str, int]:
    name = call.function.name
    words = name.upper().replace("_", " ")
    match call.arguments:
        case (left, right) | (left, right, Literal(value="")) if name in _INFIX:
            binding = _INFIX[name]
            first = _within(left, max(binding, _SUM))
            return f"{first} {words} {_within(right, binding + 1)}", binding
        case (operand,) if name in _POSTFIX:
            return f"{_within(operand, _SUM)} {words}", _COMPARISON
        case (operand,) if name == "not":
            return f"NOT {_within(operand, _SUM)}", _NOT
        case (operand,) if name == "neg":
            return f"-{_within(operand, _ATOM)}", _PRODUCT
        case (operand,) if name in ("cast", "try_cast"):
            return f"{name.upper()}({sql(operand)} AS {call.type})", _ATOM
        case (operand, *choices) if name == "in":
            return f"{_within(operand, _SUM)} IN ({', '.join(map(sql, choices))})", _COMPARISON
    return f"{name.upper()}({', '.join(map(sql, call.arguments))})", _ATOM


def _aggregate(call: AggregateCall) -> str:
    options = (f"{name} => {_constant(value)}" for name, value in call.options if value)
    name = call.function.name.upper()
    inside = ", ".join([*map(sql, call.arguments), *options]) or "*" * (name == "COUNT")
    if call.order:
        inside += " ORDER BY " + ", ".join(sql(x) + " DESC" * falls for x, falls, _ in call.order)
    where = "" if call.where is None else f" FILTER (WHERE {sql(call.where)})"
    return f"{name}({'DISTINCT ' * call.distinct}{inside}){where}"


def _constant(value: object) -> str:
    match value:
        case None:
            return "NULL"
        case bool():
            return str(value).upper()
        case str():
            return _quoted(value, "'")
        case bytes():
            return f"X'{value.hex()}'"
        case timedelta():
            return interval(value // timedelta(microseconds=1))
        case datetime():
            return f"TIMESTAMP '{value}'"
        case date() | time():
            return f"{type(value).__name__.upper()} '{value}'"
    return str(value)


def _quoted(text: str, mark: str) -> str:
    visible = "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
    return mark + visible.replace(mark, mark * 2) + mark
