"""Going on after a mistake, to find the others, without reporting what only follows from it."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from tidegate.diagnostics import Diagnostic, Mistakes, ProgramError, Span
from tidegate.lang.common.limits import MAX_MISTAKES, is_limit

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def already_reported() -> ProgramError:
    """Return the error for the use of something whose own mistake has been reported."""
    return ProgramError([])


def each(action: Callable[[_Item], _Result], items: Iterable[_Item]) -> list[_Result]:
    """Return the result for each item, or raise the mistakes of all. A limit stops it at once."""
    results = []
    errors = []
    for item in items:
        try:
            results.append(action(item))
        except ProgramError as error:
            errors.append(error)
            if is_limit(error) or len(errors) == MAX_MISTAKES:
                break
    if errors:
        found: list[Diagnostic] = [d for error in errors for d in error.diagnostics]
        raise ProgramError(dict.fromkeys(found))
    return results


def both(first: Callable[[], _Item], second: Callable[[], _Result]) -> tuple[_Item, _Result]:
    """Return two results, or raise the mistakes of both."""
    jobs: list[Callable[[], Any]] = [first, second]
    x, y = each(lambda job: job(), jobs)
    return x, y


class Attempts:
    """Runs the parts of one job, and remembers whether any of them failed."""

    def __init__(self, mistakes: Mistakes) -> None:
        self.mistakes = mistakes
        self.failed = False

    def run(
        self, span: Span | None, action: Callable[..., _Result], *arguments: object
    ) -> _Result | None:
        try:
            return action(*arguments)
        except ProgramError as error:
            self.fail(error, span)
            return None

    def fail(self, error: ProgramError, span: Span | None = None) -> None:
        self.failed = True
        self.mistakes.record(error, span)
