"""What conditions and measures read of a match. Each stands in their expressions as a column."""

from __future__ import annotations

from tidegate.frozen import frozen
from tidegate.plan.expressions import AggregateCall, Column
from tidegate.plan.identity import Term
from tidegate.plan.types import BIGINT, STRING, TIMESTAMP, DataType

CLASSIFIER = Column("CLASSIFIER()", STRING)
MATCH_NUMBER = Column("MATCH_NUMBER()", BIGINT)
MATCH_ROWTIME = Column("MATCH_ROWTIME()", TIMESTAMP)

Labels = tuple[int, ...]


@frozen(eq=False)
class Pick(Term):
    """A column, or the `CLASSIFIER`, of one row.

    That row is found `offset` rows from the first or the last of those with these labels, and from
    there `shift` rows on in the partition. Unless `final`, only the rows so far count.
    """

    column: Column
    labels: Labels
    last: bool = True
    offset: int = 0
    shift: int = 0
    final: bool = False

    @property
    def type(self) -> DataType:
        return self.column.type

    @property
    def columns(self) -> frozenset[str]:
        return self.column.columns

    def starts_from_row(self, label: int) -> bool:
        """Whether, in the condition of this variable, it starts from the row that is tested."""
        return self.last and not self.offset and label in self.labels


@frozen(eq=False)
class Total(Term):
    """An aggregate of the rows with these labels. It can read `CLASSIFIER` and `MATCH_NUMBER`."""

    call: AggregateCall
    labels: Labels
    final: bool = False

    @property
    def type(self) -> DataType:
        return self.call.type

    @property
    def columns(self) -> frozenset[str]:
        return self.call.columns


Reference = Pick | Total
