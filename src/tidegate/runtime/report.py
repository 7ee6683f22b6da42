"""What became of every row of a run."""

from dataclasses import asdict, dataclass, field
from typing import Any

FIRST_CAUSES = 3
"""How many rejected rows, and how many late ones, are described for each input."""


@dataclass
class Counts:
    """read = accepted + rejected + filtered + duplicate. Late rows are among the accepted."""

    read: int = 0
    accepted: int = 0
    rejected: int = 0
    filtered: int = 0
    duplicate: int = 0
    late: int = 0

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(**{name: count + getattr(other, name) for name, count in vars(self).items()})


@dataclass(frozen=True)
class Cause:
    """Why one row went to the stream `rejected` or `late`."""

    stream: str
    input: str
    position: str | None
    reason: str

    def __str__(self) -> str:
        return f"{self.position or self.input}: {self.reason}"


@dataclass(frozen=True)
class Report:
    inputs: dict[str, Counts] = field(default_factory=dict)
    outputs: dict[str, int] = field(default_factory=dict)
    """The rows that each output was given."""
    failed: int = 0
    """Rows that a query had derived, by a window or a join, when an expression failed on them."""
    causes: tuple[Cause, ...] = ()
    sorted: tuple[str, ...] = ()
    """The inputs that had to be sorted by time."""

    @property
    def total(self) -> Counts:
        return sum(self.inputs.values(), Counts())

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"outputs": {name: {"rows": n} for name, n in self.outputs.items()}}
