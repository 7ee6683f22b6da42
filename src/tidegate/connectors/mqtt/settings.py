"""The settings of `mqtt://` and `mqtts://`."""

import re
from functools import cached_property
from typing import Annotated, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, ValidationInfo, field_validator, model_validator

from tidegate.connectors.address import Address
from tidegate.connectors.live import TAIL_MESSAGES
from tidegate.connectors.routes import Route
from tidegate.connectors.services.messages import MessageService
from tidegate.connectors.settings import (
    NOTICING_DELAY,
    InputSettings,
    MessageOutput,
    Remote,
    Seconds,
)

_SHARE = re.compile(r"\$share/[^/]+/")


class Mqtt(Remote):
    secure_scheme: ClassVar[str | None] = "mqtts"

    version: Annotated[Literal["auto", "5", "3.1.1"], BeforeValidator(str)] = Field(
        "auto", description="`auto` tries MQTT 5, and then 3.1.1."
    )
    qos: int = Field(1, ge=0, le=1, description="1, or 0 if messages may be lost.")
    client_id: str | None = Field(
        None,
        min_length=1,
        max_length=256,
        description="For a broker that dictates it. No two inputs or outputs may share one.",
    )
    keep_alive: Seconds = Field(
        "30 s", description="How long a silent connection is taken to be alive."
    )

    @cached_property
    def route(self) -> Route:
        """The topics, without the group of a shared subscription."""
        path = self.address.path
        return Route(path[share.end() :] if (share := _SHARE.match(path)) else path)


class Subscriber(Mqtt, InputSettings):
    session_expiry: Seconds = Field(
        "7 days", description="How long an MQTT 5 broker keeps messages while Tidegate is away."
    )
    in_flight: int = Field(
        10_000,
        ge=1,
        le=TAIL_MESSAGES,
        description="How many unacknowledged messages an MQTT 5 broker may send.",
    )

    @model_validator(mode="before")
    @classmethod
    def _is_prompt(cls, values: dict[str, object]) -> dict[str, object]:
        return {"delay": NOTICING_DELAY} | values if values.get("discover") is True else values

    def for_dry_run(self) -> Self:
        client_id = self.client_id and f"{self.client_id}-dry-run"
        return self.model_copy(update={"client_id": client_id, "url": _SHARE.sub("", self.url, 1)})

    @property
    def filter(self) -> str:
        return _topic_of(self.url).filter


class MqttInput(Subscriber):
    discover: bool = Field(
        False,
        description="Read [announcements](services.md#mqtt-announcements) as a table.",
    )

    @field_validator("discover")
    @classmethod
    def _names_the_service(cls, discover: bool, info: ValidationInfo) -> bool:
        if discover and "url" in info.data:
            route = _topic_of(info.data["url"])
            if not route.names or re.search(r"[+#]|^\$share/", route.template):
                raise ValueError(
                    "each service needs a topic of its own, as in cameras/{service}/status, "
                    "with no `+`, `#` or `$share`"
                )
        return discover

    @field_validator("url")
    @classmethod
    def _is_a_filter(cls, url: str) -> str:
        _ = _topic_of(url).filter
        return url


class Publisher(Mqtt):
    @field_validator("url")
    @classmethod
    def _is_a_topic(cls, url: str) -> str:
        _topic_of(url).require_no_wildcards()
        return url


class MqttOutput(Publisher, MessageOutput):
    retain: bool = Field(
        False, description="Have the broker keep each topic's last row. Commands are never kept."
    )


class MqttService(Publisher, MessageService):
    reply_topic: str = Field(
        "tidegate/replies", description="Each call's reply comes on a topic below this one."
    )

    @field_validator("reply_topic")
    @classmethod
    def _is_plain(cls, topic: str) -> str:
        if not 0 < len(topic) <= 1000 or re.search("[+#{]", topic):
            raise ValueError("it is a plain topic, with no wildcard and no {name}")
        return Route(topic.rstrip("/")).template


def _topic_of(url: str) -> Route:
    topic = Address.parse(url).path
    if not topic:
        raise ValueError("it needs a topic, as in mqtt://localhost/plant/{sensor}/temperature")
    return Route(topic)
