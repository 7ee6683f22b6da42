"""The rows in which actions leave a plan. Only the runtime acts on them."""

from tidegate.plan.types import BOOLEAN, JSON, STRING, TIMESTAMP, Schema

SCHEDULED, ESCALATED = "schedule", "escalate"

REQUEST_SCHEMA = Schema.of(
    [
        ("time", TIMESTAMP),
        ("rule", STRING),  # The policy, alarm or controller.
        ("version", STRING),  # A digest of its definition.
        ("kind", STRING),  # fire, schedule, raise, repeat, escalate or clear.
        ("key", STRING),  # The rule's `per`, spelt as in `alarms`, or NULL.
        ("device", STRING),
        ("action", STRING),  # The method.
        ("selector", STRING),  # A JSON object of the `id` and attributes to match; {} for all.
        ("args", STRING),  # A JSON object, by parameter.
        ("cause", STRING),  # Tells apart the firings of one rule, however rows were batched.
        ("evidence", JSON),  # A JSON object of the values that made it fire.
        ("suppressed", STRING),  # Why the rule itself holds it back, or NULL.
    ]
)

FIRING_SCHEMA = REQUEST_SCHEMA + Schema.of([("is_request", BOOLEAN), ("is_change", BOOLEAN)])
"""Requests, among changes of alarms. The `kind` of a change is the alarm's new state."""

ADDRESSED_SCHEMA = REQUEST_SCHEMA + Schema.of(
    [
        ("instance", STRING),  # NULL where the device is addressed as a whole, or by attributes.
        ("attributes", STRING),  # A JSON object: the instance's, or else those of the selector.
        ("unmatched", STRING),  # Why no instance can take it, or NULL.
    ]
)
"""A request, once for each instance that it selects."""
