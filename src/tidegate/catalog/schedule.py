"""A table that is the answer to a query over history, computed again at intervals."""

from tidegate.frozen import frozen
from tidegate.plan.nodes import Node


@frozen
class Schedule:
    """Lengths of time are in microseconds. With no `over`, the query reads all history."""

    query: Node
    refresh: int
    over: int | None = None

    @property
    def identity(self) -> str:
        return f"{self.query.id} {self.refresh} {self.over}"

    def last_due(self, instant: int) -> int:
        return instant - instant % self.refresh

    def next_due(self, instant: int) -> int:
        return self.last_due(instant) + self.refresh

    def earliest(self, instant: int) -> int | None:
        """Return the time of the oldest rows that a refresh reads."""
        return None if self.over is None else instant - self.over
