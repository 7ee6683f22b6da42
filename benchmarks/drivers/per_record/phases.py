"""The map and the reduce that Tidegate and Bytewax both run."""

from collections.abc import Iterator


def free_space(lot: str, presence: bool) -> Iterator[tuple[str, bool]]:
    if not presence:
        yield lot, True


def count_spaces(lot: str, spaces: list[bool]) -> int:
    return len(spaces)
