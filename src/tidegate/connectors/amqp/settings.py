"""The settings of `amqp://` and `amqps://`: `amqp://HOST/EXCHANGE/ROUTING.KEY`."""

import re
from functools import cached_property
from typing import ClassVar, Self

from pydantic import Field, ValidationInfo, field_validator

from tidegate.connectors.address import Address
from tidegate.connectors.routes import Route
from tidegate.connectors.settings import (
    InputSettings,
    MessageOutput,
    Remote,
    Seconds,
)
from tidegate.diagnostics import mistake

_WORD = r"^[^.*#{}]+$"


def routing(template: str) -> Route:
    return Route(template, separator=".", one="*", many="#")


class Amqp(Remote):
    secure_scheme: ClassVar = "amqps"

    vhost: str = Field("/", min_length=1, description="The virtual host.")
    queue: str | None = Field(
        None,
        min_length=1,
        max_length=255,
        description="A queue to use, made durable if it is absent. An input otherwise has its own.",
    )
    component: str | None = Field(
        None, pattern=_WORD, description="Without a routing key: the one component to keep to."
    )
    stream: str | None = Field(
        None, pattern=_WORD, description="Without a routing key: the stream's name on the broker."
    )
    keep_alive: Seconds = Field("30 s", description="The heartbeat to ask for.")

    @field_validator("component", "stream")
    @classmethod
    def _has_no_key(cls, name: str | None, info: ValidationInfo) -> str | None:
        if "url" in info.data and _key_of(info.data["url"]):
            raise ValueError("the URL has a routing key, which decides; remove one of the two")
        return name

    @cached_property
    def route(self) -> Route | None:
        """None where messages are routed by component and stream."""
        return _key_of(self.url)

    @property
    def exchange(self) -> str:
        """Empty where messages go straight to or from `queue`."""
        return self.address.path.partition("/")[0] or ("" if self.queue else "amq.topic")


class AmqpInput(Amqp, InputSettings):
    in_flight: int = Field(
        2000, ge=1, le=65_535, description="How many unacknowledged messages the broker may send."
    )

    @field_validator("url")
    @classmethod
    def _is_a_binding(cls, url: str) -> str:
        if key := _key_of(url):
            _ = key.filter
        return url

    def keeping_to(self, component: str, stream: str) -> Self:
        names = {"component": self.component or component, "stream": self.stream or stream}
        return self.model_copy(update=names)

    def for_dry_run(self) -> Self:
        if not self.exchange:
            raise mistake(
                "bad-option",
                f"a dry run would take the real run's messages from the queue `{self.queue}`",
                hint="name its exchange in the URL, and the dry run binds a queue of its own",
            )
        return self.model_copy(update={"queue": None})

    def binding_key(self, feed: str) -> str:
        """A stream's second feed is such as `Metrics#2`."""
        if self.route:
            return self.route.filter
        return f"{self.component or '*'}.{self.stream or feed.partition('#')[0]}.#"


class AmqpOutput(Amqp, MessageOutput):
    @field_validator("url")
    @classmethod
    def _is_a_key(cls, url: str) -> str:
        if key := _key_of(url):
            key.require_no_wildcards()
        return url

    @field_validator("queue")
    @classmethod
    def _can_be_bound(cls, queue: str, info: ValidationInfo) -> str:
        if "url" in info.data and (key := _key_of(info.data["url"])):
            _ = key.filter
        return queue


def _key_of(url: str) -> Route | None:
    exchange, _, key = Address.parse(url).path.partition("/")
    if not re.fullmatch(r"[\w.:-]{0,255}", exchange, re.ASCII) or len(key.encode()) > 255:
        raise ValueError(
            "write it as amqp://HOST/EXCHANGE/ROUTING.KEY, with at most 255 bytes in each; "
            "a virtual host goes in the setting `vhost`"
        )
    return routing(key) if key else None
