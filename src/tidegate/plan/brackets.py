"""The policies of a bracket window. Lengths of time are in microseconds."""

from tidegate.diagnostics import mistake
from tidegate.frozen import frozen
from tidegate.plan.windows import Hop

MAX_TUPLES = 10**15


@frozen
class Tuples:
    """So many rows. With `where`, only those count in which that column is true."""

    count: int
    where: str | None = None

    def __post_init__(self) -> None:
        if not 0 < self.count <= MAX_TUPLES:
            message = f"a number of tuples is from 1 to {MAX_TUPLES:,}"
            raise mistake("bad-window", message, hint="write it as in 5 TUPLES")


@frozen
class Period:
    length: int

    @property
    def shape(self) -> Hop:
        """The windows whose ends are its boundaries."""
        return Hop(self.length, self.length)


@frozen
class OnField:
    """The rows whose `column` is less than `length` behind the greatest so far."""

    column: str
    length: float


NOW = Period(1)

Extent = Tuples | Period | OnField | None
"""Which rows a window holds. None is all of them."""

Cadence = Tuples | Period
