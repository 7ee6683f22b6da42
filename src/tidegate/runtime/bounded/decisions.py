"""The actions of one attempt at a run on files, on their way to those who read them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from typing import TYPE_CHECKING

import polars as pl

from tidegate.catalog.built_in import ACTIONS
from tidegate.project.program import Binding
from tidegate.runtime.bounded.scope import Scope
from tidegate.runtime.records.sorting import Sorter
from tidegate.runtime.report import Tally

if TYPE_CHECKING:
    from tidegate.runtime.bounded.acting import Acting


class Decisions:
    def __init__(
        self,
        acting: Acting,
        scope: Scope,
        tally: Tally,
        copy: Callable[[Mapping[str, pl.DataFrame]], None],
    ) -> None:
        """`copy` gives the rows of a built-in stream to its outputs."""
        self._acting, self._scope, self._tally, self._copy = acting, scope, tally, copy
        self._unread = Sorter("time")

    def begin(self, streaming: Sequence[Binding] = ()) -> None:
        """With inputs that are `streaming`, actions do not wait for the end."""
        replays = not all(binding.declared for binding in streaming)
        program = self._scope.program
        self._record(self._acting.begin(program, at_once=bool(streaming), replays=replays))

    def request(self, requests: pl.DataFrame) -> None:
        self._record(self._acting.take(requests))

    def settle(self, *, sound: bool) -> None:
        self._record(self._acting.settle(sound=sound))

    def unread(self) -> Iterator[pl.DataFrame]:
        """Yield, in time order, the rows of `actions` that the program has yet to read."""
        unread, self._unread = self._unread, Sorter("time")
        with closing(unread):
            yield from unread.frames()

    def close(self) -> None:
        self._unread.close()

    def _record(self, batches: Iterable[pl.DataFrame]) -> None:
        for rows in batches:
            self._tally.add_actions(rows)
            self._copy({ACTIONS: rows})
            if self._scope.reads_actions:
                self._unread.add(self._acting.feedback.visible(rows))
