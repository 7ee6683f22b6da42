"""What may be written only once: a name in a list, or a clause."""

from collections.abc import Iterable
from typing import TypeVar

from tidegate.diagnostics import ProgramError, mistake
from tidegate.lang.common.syntax import Word
from tidegate.lang.sql.relations.syntax import Policy
from tidegate.lang.sql.syntax import Clause

_Part = TypeVar("_Part", Clause, Policy)


def require_distinct(names: Iterable[Word], what: str) -> None:
    seen = set()
    for name in names:
        if name.key in seen:
            message = f"there are two {what} named `{name.text}`"
            raise mistake("duplicate-name", message, name.span, "rename one of them")
        seen.add(name.key)


def second_column(name: Word) -> ProgramError:
    message = f"there are two columns named `{name.text}`"
    return mistake("duplicate-column", message, name.span, "remove one")


def once_each(parts: Iterable[_Part], owner: str) -> dict[str, _Part]:
    """Return the clauses of a query, a call or a window by their names."""
    found: dict[str, _Part] = {}
    for part in parts:
        if found.setdefault(part.name, part) is not part:
            message = f"this {owner} already has its {part.name.upper()}"
            raise mistake("syntax", message, part.span, "remove one of them")
    return found
