"""What a call adds to a project: the flags of the command line, or their Python keywords."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

Order = Literal["time", "arrival"]


@dataclass(frozen=True)
class Options:
    inputs: Sequence[tuple[str, object]] = ()
    """Names with a URL, a path, or data in memory. A name may come more than once."""
    outputs: Sequence[tuple[str | None, str]] = ()
    """Names with a URL. None stands for the program's one bare SELECT."""
    times: Sequence[str] = ()
    """Each `COLUMN` or `NAME.COLUMN`."""
    params: Mapping[str, object] = field(default_factory=dict)
    profile: str | None = None
    order: Order | None = None
    timezone: str | None = None
    batch_rows: int | None = None
    """The most rows in one step. Results never depend on it."""
