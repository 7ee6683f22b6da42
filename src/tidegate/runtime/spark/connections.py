"""Which live inputs of a run on Spark are connected, and the wait for a broker that is away."""

import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from time import monotonic

from tidegate.diagnostics import RunError, UserCodeError
from tidegate.project.settings.secrets import Secrets
from tidegate.runtime.live.inlet import Connection
from tidegate.runtime.live.status import log_connection

RETRY_SECONDS = 5.0
_PASSING = re.compile(
    r"_TRANSPORT|_TIMED_OUT|_ALL_BROKERS_DOWN|_RESOLVE|UNKNOWN_TOPIC|UNKNOWN_PARTITION"
    r"|NOT_LEADER|LEADER_NOT_AVAILABLE|Timeout(?:Error|Exception)"
)
"""What the Kafka clients say of a broker that may come back."""


class Connections:
    def __init__(self, feeds: Iterable[str], topics: Collection[str], secrets: Secrets) -> None:
        """`topics` are the feeds that workers read."""
        self.known = {name: Connection(name, connected=False) for name in feeds}
        self._topics, self._secrets = topics, secrets
        self._retry_at = monotonic()

    def note(self, connections: Iterable[Connection]) -> None:
        for each in connections:
            each = replace(each, error=each.error and self._secrets.hidden(each.error))
            if each != self.known[each.feed]:
                self.known[each.feed] = each
                log_connection(each.feed, each.connected, each.error)

    def reached(self, ask_brokers: Callable[[], object]) -> bool:
        """Return whether the brokers answer. After a failure they are left alone for a while."""
        if monotonic() < self._retry_at:
            return False
        try:
            ask_brokers()
        except RunError as error:
            self.outlast(error)
            return False
        self.note(Connection(name, connected=True) for name in self._topics)
        return True

    def outlast(self, error: RunError) -> None:
        """Note a broker that is away. Any other failure ends the run."""
        cause = error.diagnostics[0].message
        if isinstance(error, UserCodeError) or not (self._topics and _PASSING.search(cause)):
            raise error
        self.note(Connection(name, False, cause) for name in self._topics)
        self._retry_at = monotonic() + RETRY_SECONDS
