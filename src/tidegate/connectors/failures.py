"""How a conversation with the other side fails, and how that is put into words."""

from collections.abc import Sequence

_NAMED = 5


class DeniedError(Exception):
    """The other side answered, and said no."""

    def __init__(self, message: str, hint: str) -> None:
        super().__init__(message)
        self.hint = hint

    @property
    def with_hint(self) -> str:
        return f"{self}; {self.hint}"


class OffendedError(ConnectionError):
    """The other side has hung up over a message that it will never take, without saying which."""


def describe(error: OSError, place: str) -> str:
    return f"{place}: {error.strerror or error}"


def in_brief(problems: Sequence[str]) -> str | None:
    """Return the first few as one line, or None if there are none."""
    more = [f"and {len(problems) - _NAMED:,} more"] if len(problems) > _NAMED else []
    return "; ".join([*problems[:_NAMED], *more]) or None
