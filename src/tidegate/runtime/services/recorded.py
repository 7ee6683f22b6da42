"""Answers calls from the journal, for a backtest or a rebuild, which must make none."""

from collections.abc import Mapping
from functools import cached_property

from tidegate.catalog.built_in import REPLIES
from tidegate.engines.embedded.exchange import Call, Replies, Reply, from_rows, unrecorded
from tidegate.storage.entries import Rows
from tidegate.storage.folder import StateFolder
from tidegate.storage.replay import rounds


class Recorded:
    def __init__(self, folder: StateFolder) -> None:
        self._folder = folder

    def __call__(self, calls: Mapping[Call, str]) -> Replies:
        known = self._replies
        return {**unrecorded(calls), **{call: known[call] for call in calls if call in known}}

    @cached_property
    def _replies(self) -> dict[Call, Reply]:
        replies: dict[Call, Reply] = {}
        for round_ in rounds(self._folder, streams=[REPLIES]):
            for entry in round_:
                if isinstance(entry.content, Rows):
                    for call, reply in from_rows(entry.content.rows).items():
                        replies.setdefault(call, reply)
        return replies
