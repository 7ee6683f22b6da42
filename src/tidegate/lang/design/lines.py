"""The lines between a definition's braces, which may come in any order."""

from collections.abc import Callable, Sequence
from typing import Any

from tidegate.diagnostics import Span, mistake
from tidegate.frozen import record
from tidegate.lang.common.syntax import Syntax, Word


@record
class Line(Syntax):
    keyword: str
    values: tuple[Any, ...]


def line(keyword: str) -> Callable[..., Line]:
    """Return the method of a reader for the line that starts with these words."""
    return lambda _, span, *values: Line(span, keyword, values)


class Lines:
    def __init__(self, lines: Sequence[Syntax]) -> None:
        self._lines = [each for each in lines if isinstance(each, Line)]

    def all(self, keyword: str) -> list[Line]:
        return [each for each in self._lines if each.keyword == keyword]

    def listed(self, keyword: str) -> tuple[Any, ...]:
        """Return the items of all the lines that each hold one list."""
        return tuple(item for each in self.all(keyword) for item in each.values[0])

    def one(self, keyword: str) -> Line | None:
        found = self.all(keyword)
        if len(found) > 1:
            hint = f"remove this one, or the one at line {found[0].span.line}"
            raise mistake("syntax", f"there can be only one `{keyword}` here", found[1].span, hint)
        return next(iter(found), None)

    def value(self, keyword: str) -> Any:
        found = self.one(keyword)
        return found.values[0] if found else None

    def required(self, keyword: str, owner: Word, example: str) -> Line:
        if found := self.one(keyword):
            return found
        message = f"`{owner.text}` has no `{keyword}`"
        raise mistake("syntax", message, owner.span, f"add a line such as `{example}`")

    def is_before(self, span: Span, keyword: str) -> bool:
        return any(span.start < each.span.start for each in self.all(keyword))
