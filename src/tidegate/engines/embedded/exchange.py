"""Where calls leave the engine and replies come back. All steps share one, and so equal calls."""

import json
from collections import OrderedDict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import astuple, dataclass
from typing import NamedTuple

import polars as pl

from tidegate.engines.embedded.progress import NO_WATERMARK

MAX_SHARED_BYTES = 64 << 20
"""How much of the replies is kept for other rows of the same instant."""
MAX_MEASURED_SERVICES = 1_000
_BYTES_OF_A_CALL = 500
_MEMORY = 100
"""A latency is the mean of about this many of the last calls."""


class Call(NamedTuple):
    service: str
    interface: str
    method: str
    arguments: str
    """A JSON object, by parameter."""
    cause: int
    """The instant of the rows that need it, or a number where they have none."""

    def __str__(self) -> str:
        return f"{self.service}.{self.method}"


class Reply(NamedTuple):
    result: str | None
    """A JSON object, by output."""
    error: str | None = None
    latency: int = 0
    """In microseconds, over all its attempts."""


Replies = Mapping[Call, Reply]
Answer = Callable[[Mapping[Call, str]], Replies]
"""Given calls, each with the relation that makes it, returns the replies to all of them."""

_COLUMNS = pl.Schema(
    dict.fromkeys((*Call._fields, *Reply._fields), pl.String)
    | {"cause": pl.Int64, "latency": pl.Int64}
)


def as_rows(replies: Replies) -> pl.DataFrame:
    return pl.DataFrame([call + reply for call, reply in replies.items()], _COLUMNS, orient="row")


def from_rows(rows: pl.DataFrame) -> dict[Call, Reply]:
    split, values = len(Call._fields), rows[_COLUMNS.names()].iter_rows()
    return {Call(*row[:split]): Reply(*row[split:]) for row in values}


def unrecorded(calls: Iterable[Call]) -> Replies:
    return dict.fromkeys(calls, Reply(None, "no reply was recorded"))


@dataclass
class Usage:
    calls: int = 0
    failed: int = 0
    shared: int = 0
    """How many times a row took another's call for its own."""
    latency: float = 0
    """In microseconds."""

    def note(self, reply: Reply) -> None:
        self.calls += 1
        self.failed += reply.error is not None
        self.latency += (reply.latency - self.latency) / min(self.calls, _MEMORY)


class Exchange:
    def __init__(self) -> None:
        self.answer: Answer | None = unrecorded
        """What answers within the round. With None, rows wait for `receive` in a later one."""
        self.unsent: dict[Call, str] = {}
        self.past: set[Call] = set()
        """Those unanswered that rows from files made, which must not come to command a device."""
        self.methods: dict[str, Usage] = {}
        self.services: dict[str, Usage] = {}
        self._awaited: set[Call] = set()
        self._replies: OrderedDict[Call, Reply] = OrderedDict()
        self._size = 0
        self._watermarks: list[int] = []

    def ask(self, call: Call, relation: str) -> None:
        if call in self._awaited or call in self._replies:
            self.usage(call.interface, call.method).shared += 1
        else:
            self.resume(call, relation)

    def resume(self, call: Call, relation: str) -> None:
        """Ask again for what a restored row was waiting for."""
        self._awaited.add(call)
        self.unsent[call] = relation

    def reply_to(self, call: Call) -> Reply | None:
        return self._replies.get(call)

    def take_unsent(self) -> dict[Call, str]:
        calls, self.unsent = self.unsent, {}
        return calls

    def settle(self) -> bool:
        """Get the replies now, if that is how they come. Return whether there were any."""
        if self.answer is None or not self.unsent:
            return False
        self.receive(self.answer(self.take_unsent()))
        return True

    def receive(self, replies: Replies) -> None:
        for call, reply in replies.items():
            if call in self._awaited:
                self._awaited.remove(call)
                self.unsent.pop(call, None)
                self.past.discard(call)
                self._keep(call, reply)
                self.usage(call.interface, call.method).note(reply)
                if str(call) in self.services or len(self.services) < MAX_MEASURED_SERVICES:
                    self.services.setdefault(str(call), Usage()).note(reply)

    def usage(self, interface: str, method: str) -> Usage:
        return self.methods.setdefault(f"{interface}.{method}", Usage())

    def reach(self, watermark: int) -> None:
        """Each step that calls says, in each round, how far its time has come."""
        if watermark != NO_WATERMARK:
            self._watermarks.append(watermark)

    def end_round(self) -> None:
        horizon, self._watermarks = min(self._watermarks, default=NO_WATERMARK), []
        while self._replies:
            if next(iter(self._replies)).cause >= horizon and self._size <= MAX_SHARED_BYTES:
                break
            self._size -= _size(*self._replies.popitem(last=False))

    def save(self) -> pl.DataFrame:
        usages = [{k: astuple(v) for k, v in of.items()} for of in (self.methods, self.services)]
        state = [list(self._replies.items()), sorted(self.past), *usages]
        return pl.DataFrame({"exchange": [json.dumps(state)]})

    def load(self, saved: pl.DataFrame) -> None:
        replies, past, methods, services = json.loads(saved.item())
        for call, reply in replies:
            self._keep(Call(*call), Reply(*reply))
        self.past = {Call(*call) for call in past}
        self.methods = {name: Usage(*values) for name, values in methods.items()}
        self.services = {name: Usage(*values) for name, values in services.items()}

    def _keep(self, call: Call, reply: Reply) -> None:
        self._replies[call] = reply
        self._size += _size(call, reply)


def _size(call: Call, reply: Reply) -> int:
    return _BYTES_OF_A_CALL + len(call.arguments) + len(reply.result or "")
