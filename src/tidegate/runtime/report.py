"""What became of every row of a run."""

from __future__ import annotations

from collections import Counter
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any

from tidegate.frozen import frozen

if TYPE_CHECKING:
    import polars as pl

_FEW_ROWS = 256
FIRST_CAUSES = 3
"""How many rejected rows, and how many late ones, are described for each input."""
UNCONFIRMED = "not confirmed"
"""Starts the reason of an action that failed after it was sent."""
WITHDRAWN = " (it was waiting)"
"""Ends the reason of an action that was suppressed after it was queued."""


@dataclass
class Counts:
    """read = accepted + rejected + filtered + duplicate. Late rows are among the accepted."""

    read: int = 0
    accepted: int = 0
    rejected: int = 0
    filtered: int = 0
    duplicate: int = 0
    late: int = 0

    def __add__(self, other: Counts) -> Counts:
        return Counts(**{name: count + getattr(other, name) for name, count in vars(self).items()})


@frozen
class Cause:
    """Why one row went to the stream `rejected` or `late`."""

    stream: str
    input: str
    position: str | None
    reason: str

    def __str__(self) -> str:
        return f"{self.position or self.input}: {self.reason}"


class Tally:
    """Counts the rows of `alarms` and `actions`."""

    def __init__(self) -> None:
        self.failures: tuple[str, ...] = ()
        self._alarms, self._actions = Counter[str](), Counter[str]()

    @property
    def alarms(self) -> dict[str, int]:
        return dict(sorted(self._alarms.items(), reverse=True))

    @property
    def actions(self) -> dict[str, int]:
        return dict(sorted((+self._actions).items()))

    def add_alarms(self, rows: pl.DataFrame) -> None:
        self._alarms.update(_counted(rows["state"]))

    def add_actions(self, rows: pl.DataFrame) -> None:
        """An action leaves the count of its last status as it joins that of the next."""
        self._actions.update(counts := _counted(rows["status"]))
        self._actions["sent"] -= counts.get("confirmed", 0)
        self._actions["pending"] -= counts.get("sent", 0) + counts.get("expired", 0)
        if "failed" in counts:
            unconfirmed = int(rows["reason"].str.starts_with(UNCONFIRMED).sum())
            self._actions["sent"] -= unconfirmed
            self._actions["pending"] -= counts["failed"] - unconfirmed
        if "suppressed" in counts:
            self._actions["pending"] -= int(
                rows["reason"].str.contains(WITHDRAWN, literal=True).sum()
            )
        if counts.keys() & {"failed", "expired"} and len(self.failures) < FIRST_CAUSES:
            failed = rows.filter(rows["status"].is_in(["failed", "expired"])).head(FIRST_CAUSES)
            found = failed.select("status", "target", "action", "reason").rows()
            told = (f"{status} {target} {action}: {why}" for status, target, action, why in found)
            self.failures = tuple(dict.fromkeys((*self.failures, *told)))[:FIRST_CAUSES]


def _counted(values: pl.Series) -> dict[str, int]:
    """There are few kinds, and a pass for each is quicker than a query."""
    if len(values) <= _FEW_ROWS:
        return Counter(values.to_list())
    counts = {}
    while before := len(values):
        kind, values = values[0], values.filter(values != values.slice(0, 1))
        counts[kind] = before - len(values)
    return counts


@frozen
class Report:
    inputs: dict[str, Counts] = field(default_factory=dict)
    outputs: dict[str, int] = field(default_factory=dict)
    """The rows that each output was given."""
    failed: int = 0
    """Rows that a query had derived, by a window or a join, when an expression failed on them."""
    causes: tuple[Cause, ...] = ()
    sorted: tuple[str, ...] = ()
    """The inputs that had to be sorted by time."""
    untimed: tuple[str, ...] = field(default=(), kw_only=True)
    """The inputs of a design whose files had no time, so that all rows got the same."""
    alarms: dict[str, int] = field(default_factory=dict)
    """How many times each state was entered."""
    actions: dict[str, int] = field(default_factory=dict)
    """How many actions have each status."""
    failures: tuple[str, ...] = ()
    """Why the first actions failed or expired."""
    unbound: tuple[str, ...] = ()
    """The devices and streams of a design that were read, but have no binding."""
    calls: dict[str, Any] = field(default_factory=dict, kw_only=True)
    """What was measured of the calls to services: by method, by service and by condition."""

    @property
    def total(self) -> Counts:
        return sum(self.inputs.values(), Counts())

    def to_dict(self) -> dict[str, Any]:
        values = {name: value for name, value in asdict(self).items() if value or name != "calls"}
        return values | {"outputs": {name: {"rows": n} for name, n in self.outputs.items()}}
