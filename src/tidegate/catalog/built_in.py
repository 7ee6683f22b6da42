"""The streams that every program has."""

from tidegate.plan.nodes import Scan
from tidegate.plan.types import BIGINT, BOOLEAN, DOUBLE, JSON, STRING, TIMESTAMP, Schema
from tidegate.plan.windows import SECOND

REJECTED, LATE = SET_ASIDE_STREAMS = ("rejected", "late")
ALARMS = "alarms"
ACTIONS = "actions"
STATUS = "status"
ACKNOWLEDGEMENTS = "acknowledgements"
REPLIES = "service.replies"
"""The replies of services, as the journal names them. No query reads them."""

CLOCK_DELAY = SECOND
"""The watermark's delay in built-in streams, whose rows are journalled soon after their time."""

SET_ASIDE_SCHEMA = Schema.of((name, STRING) for name in ("input", "position", "reason", "raw"))

ALARMS_SCHEMA = Schema.of(
    [
        ("time", TIMESTAMP),
        ("alarm", STRING),
        ("key", STRING),
        ("state", STRING),
        ("version", STRING),
        ("evidence", JSON),
    ]
)

ACTIONS_SCHEMA = Schema.of(
    [
        ("time", TIMESTAMP),  # Of the firing in an action's first row, and of the change in others.
        ("id", STRING),
        ("rule", STRING),
        ("target", STRING),
        ("action", STRING),
        ("args", JSON),
        ("status", STRING),
        ("reason", STRING),
        ("kind", STRING),
        ("key", STRING),
        ("version", STRING),
        ("evidence", JSON),
    ]
)

STATUS_SCHEMA = Schema.of(
    [
        ("time", TIMESTAMP),
        ("name", STRING),
        ("connected", BOOLEAN),
        ("lag", DOUBLE),  # In seconds.
        ("error", STRING),
        ("kind", STRING),  # input, output or action.
        ("waiting", BIGINT),
    ]
)

ACKNOWLEDGEMENTS_SCHEMA = Schema.of(
    [("time", TIMESTAMP), ("alarm", STRING), ("key", STRING), ("shelved", BOOLEAN)]
)
"""A row that is `shelved` shelves its alarm, and does not acknowledge it."""

BUILT_IN_STREAMS = {
    **{name: Scan(name, SET_ASIDE_SCHEMA) for name in SET_ASIDE_STREAMS},
    ALARMS: Scan(ALARMS, ALARMS_SCHEMA, "time"),
    ACTIONS: Scan(ACTIONS, ACTIONS_SCHEMA, "time"),
    STATUS: Scan(STATUS, STATUS_SCHEMA, "time"),
    ACKNOWLEDGEMENTS: Scan(ACKNOWLEDGEMENTS, ACKNOWLEDGEMENTS_SCHEMA, "time"),
}
"""A program with alarms computes `alarms` itself. The runtime feeds the others."""
