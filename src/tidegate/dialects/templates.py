"""Fills the places of a template, with parentheses only where the operators around need them."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import lru_cache

from tidegate.frozen import frozen

OR, AND, NOT, COMPARISON, BITS, JOIN, SUM, PRODUCT, SIGN, ATOM = range(10)

_STRENGTHS = {
    "OR": OR,
    "AND": AND,
    "NOT": NOT,
    **dict.fromkeys(["=", "<>", "<", "<=", ">", ">=", "<=>"], COMPARISON),
    **dict.fromkeys(["IS", "IN", "LIKE", "ILIKE", "RLIKE", "BETWEEN", "FROM"], COMPARISON),
    **dict.fromkeys(["&", "|", "^"], BITS),
    "||": JOIN,
    **dict.fromkeys(["+", "-"], SUM),
    **dict.fromkeys(["*", "/", "%", "DIV"], PRODUCT),
}
_TOKEN = re.compile(r"\{\d+\}|'[^']*'|`[^`]*`|(?:ARRAY|STRUCT|ROW)<|\w+|<=>|<>|<=|>=|\|\||\S")
_OPENERS = {"(", "[", ",", "CASE", "WHEN", "THEN", "ELSE", ""}


@frozen
class Printed:
    text: str
    strength: int = ATOM
    """That of its weakest operator outside parentheses."""

    def at_least(self, strength: int) -> str:
        return self.text if self.strength >= strength else f"({self.text})"


def constant(text: str) -> Printed:
    return Printed(text, SIGN if text.startswith("-") else ATOM)


def filled(template: str, operand: Callable[[int], Printed]) -> Printed:
    if whole := re.fullmatch(r"\{(\d+)\}", template):
        return operand(int(whole[1]))
    places, strength = _analysed(template)
    needs = iter(places)
    text = re.sub(r"\{(\d+)\}", lambda at: operand(int(at[1])).at_least(next(needs)), template)
    return Printed(text, strength)


def joined(operator: str, terms: list[Printed]) -> Printed:
    return filled(f" {operator} ".join(f"{{{n}}}" for n in range(len(terms))), terms.__getitem__)


@lru_cache(4096)
def _analysed(template: str) -> tuple[list[int], int]:
    """Return the strength that each place needs of its operand, and that of the whole."""
    tokens = ["", "", *_TOKEN.findall(template), ""]
    places, weakest, depth = [], ATOM, 0
    for earlier, before, token, after in zip(*(tokens[n:] for n in range(4)), strict=False):
        depth += (token in ("(", "[", "CASE")) - (token in (")", "]", "END"))
        if token.startswith("{"):
            places.append(max(_after(earlier, before), _before(after)))
        elif not depth and token in _STRENGTHS:
            weakest = min(weakest, SIGN if _is_sign(before, token) else _STRENGTHS[token])
    return places, weakest


def _is_sign(before: str, token: str) -> bool:
    return token == "-" and (before in _OPENERS or before in _STRENGTHS)


def _after(earlier: str, operator: str) -> int:
    if operator in ("NOT", "~") or _is_sign(earlier, operator):
        return ATOM
    return _beside(operator, on_the_left=False)


def _before(operator: str) -> int:
    return ATOM if operator in (".", "[") else _beside(operator, on_the_left=True)


def _beside(operator: str, *, on_the_left: bool) -> int:
    strength = _STRENGTHS.get(operator, OR)
    if strength == BITS:
        return SIGN
    chains = strength <= AND or (on_the_left and strength > COMPARISON)
    return strength if chains else strength + 1
