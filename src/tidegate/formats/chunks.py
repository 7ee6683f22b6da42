"""What a reader hands to the runtime."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeAlias

from tidegate.frozen import frozen
from tidegate.plan.types import Schema

if TYPE_CHECKING:
    import numpy as np
    import polars as pl
    from numpy.typing import NDArray

Origins: TypeAlias = Callable[["NDArray[np.int64] | Sequence[int]"], "pl.DataFrame"]


@frozen
class Chunk:
    rows: pl.DataFrame
    """One row for every record, good or bad. A bad record keeps the values that could be read."""
    causes: pl.Series | None
    """Why each row is rejected: null where it is good, and None when all are."""
    unreadable: pl.Series | None
    """True where the record itself could not be parsed, and None when all could."""
    origins: Origins
    """Gives the `position` and the `raw` text of the rows at some indexes."""
    bytes_read: int
    """How much of the input's `size` has been read, up to the end of this chunk."""
    shown_twice: Sequence[int] = ()
    """The rows whose time has no offset and lies in a repeated hour. It is read as the earlier."""


class SchemaWidened(Exception):  # noqa: N818 - it is news, not an error
    """A later value needs more than the inferred schema. Plan again, and start over."""

    def __init__(self, schema: Schema) -> None:
        super().__init__(str(schema))
        self.schema = schema
