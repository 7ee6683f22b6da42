"""The settings of `kafka://`."""

import re
from functools import cached_property
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, field_validator

from tidegate.connectors.address import Address
from tidegate.connectors.routes import Route
from tidegate.connectors.settings import (
    AnyCase,
    InputSettings,
    MessageOutput,
    Remote,
    Seconds,
    Secret,
)

TOPIC = re.compile(r"(?!\.\.?$)[A-Za-z0-9._-]{1,249}")
TOPIC_RULE = "a Kafka topic has from 1 to 249 letters, digits, `.`, `_` and `-`"
_PROMISES = ("enable.auto.", "auto.offset.reset", "enable.idempotence", "enable.partition.eof")


def _option(value: object) -> object:
    return str(value).lower() if isinstance(value, bool) else value


def template(text: str) -> Route:
    """Keys and topics have no levels and no wildcards, so values go in as they are."""
    return Route(text, separator="\n", one="\n", many="\n", escape=str)


class Kafka(Remote):
    key: str | None = Field(
        None,
        description="A template for the message's key, such as `{id}`: it reads or fills columns.",
    )
    tls: bool = Field(False, description="Use TLS. Naming a certificate file turns it on too.")
    sasl: Annotated[Literal["plain", "scram-sha-256", "scram-sha-512"], AnyCase] = Field(
        "plain", description="How `username` and `password` are checked."
    )
    options: dict[str, Annotated[Secret, BeforeValidator(_option)]] = Field(
        default_factory=dict, description="Further properties for librdkafka, by its names."
    )

    @field_validator("key")
    @classmethod
    def _is_a_template(cls, key: str) -> str:
        template(key)
        return key

    @field_validator("options")
    @classmethod
    def _keeps_the_promise(cls, options: dict[str, Secret]) -> dict[str, Secret]:
        for name in options:
            if name.startswith(_PROMISES):
                raise ValueError(f"`{name}` cannot be set, since no message may be lost or doubled")
        return options

    @cached_property
    def address(self) -> Address:
        return Address.parse(self.url, several_hosts=True)

    @cached_property
    def key_route(self) -> Route | None:
        return template(self.key) if self.key else None


class KafkaInput(Kafka, InputSettings):
    start: Annotated[Literal["earliest", "latest"], AnyCase] = Field(
        "earliest", description="Where the first run begins. Later ones go on from the journal."
    )
    skip_expired: bool = Field(
        False, description="Go on from the oldest message if the next one is no longer kept."
    )
    group: str = Field(
        "tidegate", min_length=1, description="The group to name. Nothing is committed to it."
    )
    discover_every: Seconds = Field("10 s", description="How often to look for new partitions.")

    @field_validator("url")
    @classmethod
    def _has_a_topic(cls, url: str) -> str:
        _require_topic(Address.parse(url, several_hosts=True).path)
        return url


class KafkaOutput(Kafka, MessageOutput):
    @field_validator("url")
    @classmethod
    def _has_a_topic(cls, url: str) -> str:
        topic = template(Address.parse(url, several_hosts=True).path)
        _require_topic(topic.fill(dict.fromkeys(topic.names, "x")))
        return url


def _require_topic(topic: str) -> None:
    if not TOPIC.fullmatch(topic):
        raise ValueError(f"it needs one topic, as in kafka://localhost:9092/readings; {TOPIC_RULE}")
