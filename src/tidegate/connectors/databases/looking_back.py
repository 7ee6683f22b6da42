"""Finds the rows that come below the floor, where no serial number shows them."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from tidegate.connectors.databases.pages import Found, Pages
from tidegate.connectors.databases.progress import Progress

MAX_ROWS = 10_000
MAX_BYTES = 16 << 20


class _Tie(NamedTuple):
    """The rows that share a value, by the names under which they were taken."""

    value: object
    names: list[str]
    size: int


class LookBack:
    """Remembers the last rows that the floor has passed: all those above `Progress.rear`."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._ties = deque[_Tie]()
        self._rows = self._bytes = 0

    @property
    def names(self) -> set[str]:
        return {name for tie in self._ties for name in tie.names}

    def remember(self, rows: Sequence[Found]) -> None:
        """They are the next in order of value. The oldest make room for them."""
        for value, tied in groupby(rows, attrgetter("value")):
            found = list(tied)
            tie = _Tie(value, [each.name for each in found], sum(len(x.payload) for x in found))
            self._ties.append(tie)
            self._rows, self._bytes = self._rows + len(found), self._bytes + tie.size
        while self._rows > MAX_ROWS or self._bytes > MAX_BYTES:
            value, names, size = self._ties.popleft()
            self._rows, self._bytes = self._rows - len(names), self._bytes - size
            self._progress.leave_behind(value, len(names), names)

    def read_again(self, pages: Pages, page_rows: int) -> Iterator[list[Found]]:
        """Yield the rows that are new among them, a page at a time, once they count as taken."""
        progress, position = self._progress, self._progress.rear
        self._ties, self._rows, self._bytes = deque(), 0, 0
        known = defaultdict[str, list[str]](list)
        for name in progress.names:
            known[pages.lasting_part(name)].append(name)
        while rows := pages.between(position, progress.floor, page_rows):
            rows = list(_as_taken(rows, known, pages))
            fresh = [each for each in rows if progress.take(each.name, len(each.payload))]
            self.remember(rows)
            yield fresh
            position = rows[-1].value


def _as_taken(
    rows: Iterable[Found], known: Mapping[str, list[str]], pages: Pages
) -> Iterator[Found]:
    """With no key, an edit changes a row's name. So a row is new only if its value has more."""
    for part, group in groupby(rows, lambda each: pages.lasting_part(each.name)):
        found, names = list(group), set(known.get(part, ()))
        if len(found) > len(names):
            yield from found
        else:
            former = iter(names - {each.name for each in found})
            yield from (x if x.name in names else x._replace(name=next(former)) for x in found)
