"""The settings of `http://` and `https://`."""

import re
from functools import cached_property
from typing import Annotated, ClassVar, Literal, Self
from urllib.parse import SplitResult, urlsplit

from pydantic import BeforeValidator, Field, field_validator, model_validator

from tidegate.connectors.listening import is_loopback
from tidegate.connectors.routes import Route
from tidegate.connectors.services.messages import MessageService
from tidegate.connectors.settings import (
    Duration,
    InputSettings,
    MessageOutput,
    Remote,
    Seconds,
    Secret,
    seconds,
)

_SHORTEST_POLL = 0.01
_UPPER = BeforeValidator(lambda method: str(method).upper())


def path_route(template: str) -> Route:
    """A path has no wildcards but its names."""
    return Route(template, one="\ue000", many="\ue001")


class Http(Remote):
    secure_scheme: ClassVar = "https"

    token: Secret | None = Field(None, description="A bearer token: to send, or to ask of senders.")
    headers: dict[str, Secret] = Field(default_factory=dict, description="More headers to send.")

    @field_validator("headers")
    @classmethod
    def _are_headers(cls, headers: dict[str, Secret]) -> dict[str, Secret]:
        for name, value in headers.items():
            if not re.fullmatch(r"[\w-]+:[ -~]*", f"{name}:{value.get_secret_value()}", re.ASCII):
                raise ValueError("a header is a word, and one line of ASCII")
        return headers

    @field_validator("url")
    @classmethod
    def _is_a_url(cls, url: str) -> str:
        path_route(url)
        try:
            parts = urlsplit(re.sub(r"\{[^{}]*\}", "1", url))
            is_whole = parts.hostname and parts.port != 0
        except ValueError:
            is_whole = False
        if not is_whole:
            raise ValueError("write it as http://HOST:PORT/PATH")
        return url

    @cached_property
    def parts(self) -> SplitResult:
        return urlsplit(self.url)

    @property
    def place(self) -> str:
        return self.parts.netloc.rpartition("@")[2]


class HttpInput(Http, InputSettings):
    poll: Duration | None = Field(
        None, description="How often to fetch the URL. Without it, the input listens there."
    )
    timeout: Seconds = Field("10 s", description="How long a fetch may take.")
    public: bool = Field(False, description="Let other machines post with no token or password.")

    @model_validator(mode="after")
    def _suits_its_role(self) -> Self:
        if self.poll is not None:
            if seconds(self.poll) < _SHORTEST_POLL or "{" in self.url:
                raise ValueError("`poll` is at least 10 ms, and its URL has no {name}")
            return self
        if "{" in self.parts.netloc or self.parts.query:
            raise ValueError("to listen, write http://HOST:PORT/PATH; to fetch it, set `poll`")
        guarded = self.token or self.password or self.parts.password or self.ca_file
        if not (guarded or self.public or is_loopback(self.parts.hostname or "")):
            raise ValueError(
                "anyone on the network could post here: set `token`, or `public = true`; "
                "to fetch the URL in place of listening, set `poll`"
            )
        if self.is_secure and not self.cert_file:
            raise ValueError("to listen on https, set `cert_file`; to fetch the URL, set `poll`")
        return self

    @cached_property
    def route(self) -> Route:
        return path_route(self.parts.path.rstrip("/"))


class HttpOutput(Http, MessageOutput):
    method: Annotated[Literal["POST", "PUT", "PATCH", "GET", "DELETE"], _UPPER] = Field(
        "POST", description="GET and DELETE send no body."
    )


class HttpService(Http, MessageService):
    method: Annotated[Literal["POST", "PUT", "GET"], _UPPER] = Field(
        "POST", description="GET sends the arguments in the query, and no body."
    )
