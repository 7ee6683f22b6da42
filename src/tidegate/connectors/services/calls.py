"""What a kind of service provides: its settings, and a caller."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Annotated, Any, Protocol

from pydantic import AfterValidator, Field

from tidegate.connectors.live import Site
from tidegate.connectors.settings import Duration, seconds
from tidegate.formats.settings import Settings
from tidegate.frozen import frozen
from tidegate.plan.types import Schema

MAX_REPLY_BYTES = 16 << 20


def _positive(duration: str) -> str:
    if seconds(duration) <= 0:
        raise ValueError("it must be longer than nothing")
    return duration


class ServiceSettings(Settings):
    """Each limit holds for each service on its own, however many share these settings."""

    timeout: Annotated[Duration, AfterValidator(_positive)] = Field(
        "5 s", description="How long one attempt may take."
    )
    retries: int = Field(1, ge=0, le=10, description="How many more attempts a failed call gets.")
    concurrency: int = Field(
        4, ge=1, le=256, description="How many calls one service is given at once."
    )


@frozen
class Request:
    service: str
    """The value of the reference column. It comes from data, so it must stay a value."""
    interface: str
    method: str
    arguments: Mapping[str, object]
    """By parameter, as in a JSON output: a BLOB is base64, and a TIMESTAMP is ISO 8601."""
    parameters: Schema
    outputs: Schema
    timeout: float
    """In seconds."""
    instant: int = 0
    """That of the rows that need it."""


class CallError(Exception):
    """A call failed. Its text is the cause with which the row is rejected."""

    def __init__(self, reason: str, *, retry: bool = True) -> None:
        super().__init__(reason)
        self.retry = retry


class Caller(Protocol):
    """Opening one connects to nothing. Many threads call it at once."""

    def call(self, request: Request) -> object:
        """Return the outputs: by name, in order, or the only one alone.

        Raise `CallError`, or `TimeoutError` once `request.timeout` has passed.
        """

    def close(self) -> None: ...


@frozen
class ServiceKind:
    """The `SERVICE` of a connector's package, which imports its client only to open."""

    settings: type[ServiceSettings]
    open_caller: Callable[[Any, Site], Caller]
