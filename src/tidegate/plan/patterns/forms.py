"""A regular expression over rows. A variable is known by its number, which is called its label."""

from __future__ import annotations

from collections.abc import Sequence

from tidegate.frozen import frozen


@frozen
class Variable:
    label: int
    excluded: bool = False
    """Whether its rows are left out of ALL ROWS PER MATCH."""


@frozen
class Anchor:
    at_start: bool


@frozen
class Concatenation:
    parts: tuple[Pattern, ...]


@frozen
class Alternation:
    parts: tuple[Pattern, ...]


@frozen
class Permutation:
    parts: tuple[Pattern, ...]


@frozen
class Repetition:
    body: Pattern
    least: int
    most: int | None
    greedy: bool = True


Pattern = Variable | Anchor | Concatenation | Alternation | Permutation | Repetition


def spelt(pattern: Pattern, names: Sequence[str], *, inner: bool = False) -> str:
    match pattern:
        case Variable(label, excluded):
            return f"{{- {names[label]} -}}" if excluded else names[label]
        case Anchor(at_start):
            return "^" if at_start else "$"
        case Permutation(parts):
            return f"PERMUTE({', '.join(spelt(part, names) for part in parts)})"
        case Repetition(body, least, most, greedy):
            counts = f"{{{least}}}" if least == most else f"{{{least},{most or ''}}}"
            mark = {(0, None): "*", (1, None): "+", (0, 1): "?"}.get((least, most), counts)
            text = spelt(body, names, inner=True)
            return (
                (f"({text})" if isinstance(body, Repetition) else text) + mark + "?" * (not greedy)
            )
    between = " | " if isinstance(pattern, Alternation) else " "
    text = between.join(spelt(part, names, inner=True) for part in pattern.parts)
    return f"({text})" if inner else text


def layout(pattern: Pattern) -> tuple[list[Variable], int] | None:
    """Return the variables in order and the place of the one that repeats, if that says it all.

    A match of such a pattern, as of `A B+ C`, is labelled from its length alone.
    """
    variables: list[Variable] = []
    elastic: list[int] = []
    for part in pattern.parts if isinstance(pattern, Concatenation) else (pattern,):
        match part:
            case Variable():
                variables.append(part)
            case Repetition(Variable() as body, least, most) if least == most:
                variables += [body] * least
            case Repetition(Variable() as body):
                elastic.append(len(variables))
                variables.append(body)
            case _:
                return None
    return (variables, elastic[0] if elastic else 0) if variables and len(elastic) < 2 else None
