"""Names match whatever their letter case."""

from collections.abc import Iterable


def spelling(name: str, among: Iterable[str]) -> str | None:
    """Return the name as it is spelt among others, whatever its letter case."""
    folded = name.casefold()
    matches = [other for other in among if other.casefold() == folded]
    return name if name in matches else next(iter(matches), None)
