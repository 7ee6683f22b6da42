"""Whether two conditions can be seen, from their text alone, never to hold together."""

from __future__ import annotations

from tidegate.functions.forms import constant
from tidegate.plan.expressions import Call, Expression, conjuncts

_ALLOWED = {"<": {-1}, "<=": {-1, 0}, "=": {0}, ">=": {0, 1}, ">": {1}, "<>": {-1, 1}}
"""How the left side of each comparison may stand to the right."""


def exclude_each_other(a: Expression | None, b: Expression | None) -> bool:
    pairs = ((x, y) for x in conjuncts(a) for y in conjuncts(b))
    return any(_denies(x, y) or _denies(y, x) for x, y in pairs)


def _denies(a: Expression, b: Expression) -> bool:
    if not isinstance(a, Call):
        return False
    if a.function.name == "not":
        return a.arguments[0] == b
    if not (isinstance(b, Call) and {a.function.name, b.function.name} <= _ALLOWED.keys()):
        return False
    ours, theirs = _ALLOWED[a.function.name], _ALLOWED[b.function.name]
    if a.arguments == b.arguments:
        return ours.isdisjoint(theirs)
    if a.arguments == b.arguments[::-1]:
        return ours.isdisjoint(-side for side in theirs)
    low, high = constant(a.arguments[1]), constant(b.arguments[1])
    if a.arguments[0] != b.arguments[0] or low is None or high is None:
        return False
    return bool(low < high) and 1 not in ours and (-1 not in theirs or ours == theirs == {0})
