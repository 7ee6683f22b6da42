"""Finding what a name in a design means."""

from collections.abc import Collection, Iterable
from typing import Protocol, TypeVar

from tidegate.diagnostics import ProgramError, mistake
from tidegate.lang.common.choices import choices
from tidegate.lang.common.syntax import Word


class _HasName(Protocol):
    @property
    def name(self) -> str: ...


_Named = TypeVar("_Named", bound=_HasName)


def named(name: str, among: Iterable[_Named]) -> _Named | None:
    return next((each for each in among if each.name.casefold() == name.casefold()), None)


def undeclared_stream(name: Word, known: Collection[str]) -> ProgramError:
    declare = f"declare it, as in stream {name.text} {{ value : Float }}"
    hint = choices(name.text, known, "the declared streams are", declare)
    message = f"no design declares the fields of a stream `{name.text}`"
    return mistake("unknown-stream", message, name.span, hint)
