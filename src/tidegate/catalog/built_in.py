"""The streams that every program has."""

from tidegate.plan.nodes import Scan
from tidegate.plan.types import STRING, Schema

SET_ASIDE_SCHEMA = Schema.of((name, STRING) for name in ("input", "position", "reason", "raw"))

BUILT_IN_STREAMS = {name: Scan(name, SET_ASIDE_SCHEMA) for name in ("rejected", "late")}
