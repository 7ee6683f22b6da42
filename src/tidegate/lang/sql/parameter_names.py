"""What functions and templates both require of their parameters."""

from collections.abc import Iterable

from tidegate.diagnostics import mistake
from tidegate.lang.common.syntax import Word


def require_distinct(parameters: Iterable[Word]) -> None:
    seen = set()
    for name in parameters:
        if name.key in seen:
            message = f"there are two parameters named `{name.text}`"
            raise mistake("duplicate-name", message, name.span, "rename one of them")
        seen.add(name.key)
