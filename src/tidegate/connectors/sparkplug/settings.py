"""The settings of `sparkplug://BROKER/GROUP/NODE` and `sparkplugs://`."""

import re
from collections.abc import Collection
from functools import cached_property
from typing import ClassVar

from pydantic import Field, field_validator

from tidegate.catalog.inputs import WITHDRAWN
from tidegate.connectors.address import Address
from tidegate.connectors.field.members import require_free_names
from tidegate.connectors.mqtt.settings import Subscriber
from tidegate.connectors.routes import Route
from tidegate.plan.types import BIGINT, BOOLEAN, DOUBLE, STRING, TIMESTAMP, Schema

NAMESPACE = "spBv1.0"
_LEVEL = r"(?:\+|[^/+#{}]+)"
_EVERY_ROW = Schema.of([("ts", TIMESTAMP), ("id", STRING), ("online", BOOLEAN)])
_OF_A_METRIC = Schema.of([("metric", STRING), ("value", DOUBLE), ("text", STRING)])
_REMARKS = Schema.of([("quality", STRING), ("historical", BOOLEAN), ("seq", BIGINT)])


class SparkplugInput(Subscriber):
    secure_scheme: ClassVar = "sparkplugs"

    metrics: dict[str, str] = Field(
        default_factory=dict, description="For each column, the name of its metric."
    )
    rebirth: bool = Field(
        True, description="Ask a node for its births when messages may have been missed."
    )
    discover: bool = Field(
        False, description="Read only births and deaths, as a table of those that are alive."
    )

    @field_validator("url")
    @classmethod
    def _names_a_group(cls, url: str) -> str:
        _topics(url)
        return url

    @field_validator("metrics")
    @classmethod
    def _are_new_columns(cls, metrics: dict[str, str]) -> dict[str, str]:
        require_free_names(metrics, (*(_EVERY_ROW + _REMARKS).names, WITHDRAWN))
        require_free_names(list(metrics.values()), ())
        return metrics

    @cached_property
    def route(self) -> Route:
        return _topics(self.url)

    @property
    def filter(self) -> str:
        return self.route.template

    @property
    def withdrawable(self) -> Collection[str]:
        return self.metrics

    def columns(self) -> Schema | None:
        return None if self.metrics or self.discover else _EVERY_ROW + _OF_A_METRIC + _REMARKS


def _topics(url: str) -> Route:
    """A node numbers the messages of all its devices together, so it is read whole."""
    path = Address.parse(url).path.rstrip("/") or "+"
    found = re.fullmatch(f"({_LEVEL})(?:/({_LEVEL}))?", path)
    if found is None or found[1] == NAMESPACE:
        raise ValueError(
            "write it as sparkplug://BROKER/GROUP/NODE; leave out the node, or both, to read all"
        )
    return Route(f"{NAMESPACE}/{found[1]}/+/{found[2] or '+'}/#")
