"""Finding what a name in a design means."""

from collections.abc import Collection, Iterable
from typing import Protocol, TypeVar

from tidegate.diagnostics import ProgramError, did_you_mean, mistake
from tidegate.lang.common.syntax import Word

_NAMES_IN_A_HINT = 12


class Spelt(Protocol):
    @property
    def name(self) -> str: ...


_Named = TypeVar("_Named", bound=Spelt)


def named(name: str, among: Iterable[_Named]) -> _Named | None:
    return next((each for each in among if each.name.casefold() == name.casefold()), None)


def choices(name: str, known: Collection[str], heading: str, otherwise: str) -> str:
    """Return the hint for a name that is not `known`: the nearest, or all, or what to do."""
    names = list(dict.fromkeys(known))
    shown = ", ".join(names[:_NAMES_IN_A_HINT]) + (", ..." if names[_NAMES_IN_A_HINT:] else "")
    return did_you_mean(name, names) or (f"{heading} {shown}" if names else otherwise)


def undeclared_stream(name: Word, known: Collection[str]) -> ProgramError:
    declare = f"declare it, as in stream {name.text} {{ value : Float }}"
    hint = choices(name.text, known, "the declared streams are", declare)
    message = f"no design declares the fields of a stream `{name.text}`"
    return mistake("unknown-stream", message, name.span, hint)
