"""What every context and controller in Python is made from."""

from __future__ import annotations

from abc import ABC
from collections.abc import Callable
from datetime import datetime
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import polars as pl

_MARK = "__tidegate_over_columns__"


class Component(ABC):
    """One instance lasts for a run. Its attributes with type hints are saved with the state."""

    now: datetime
    """The local time of the activation. Use it in place of the system's clock."""


def over_columns(phase: Callable[[pl.DataFrame], pl.DataFrame], /) -> Callable[[Any, Any], Any]:
    """Have a `map` or a `reduce` take and return many pairs at once, as `key` and `value`."""
    setattr(phase, _MARK, True)
    return phase  # type: ignore[return-value]  # It stands for the form that takes one record.


def is_over_columns(phase: object) -> bool:
    return hasattr(phase, _MARK)
