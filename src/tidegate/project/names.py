"""Names match whatever their letter case."""

from collections.abc import Iterable


def spelling(name: str, known: Iterable[str]) -> str | None:
    """Return the one of `known` that `name` means."""
    return next((other for other in known if other.casefold() == name.casefold()), None)
