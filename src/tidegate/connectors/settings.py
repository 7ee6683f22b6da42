"""The settings of a binding, from `tidegate.toml`, `WITH (...)` or the command line."""

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Annotated, ClassVar, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    JsonValue,
    SecretStr,
    ValidationInfo,
    field_validator,
)

from tidegate.connectors.address import Address
from tidegate.diagnostics import ProgramError
from tidegate.formats.durations import parse_duration
from tidegate.formats.settings import Reading, Settings, Writing
from tidegate.plan.types import Schema
from tidegate.plan.windows import SECOND


def _duration(text: str) -> str:
    try:
        parse_duration(text)
    except ProgramError as error:
        (problem,) = error.diagnostics
        raise ValueError(problem.with_hint) from None
    return text


def seconds(duration: str) -> float:
    return parse_duration(duration) / SECOND


def _at_least_a_second(duration: str) -> str:
    if seconds(duration) < 1:
        raise ValueError("it must be at least 1 s")
    return duration


def _lower(name: object) -> object:
    return name.lower() if isinstance(name, str) else name


Duration = Annotated[str, AfterValidator(_duration)]
Seconds = Annotated[Duration, AfterValidator(_at_least_a_second)]
AnyCase = BeforeValidator(_lower)
Secret = SecretStr
NOTICING_DELAY = "100 ms"
"""For what is timed as it is noticed, which is never out of order."""
Url = Annotated[str, Field(min_length=1)]


class InputSettings(Reading):
    url: Url
    time: str | None = Field(
        default=None,
        description="The column that has the time of each row. By default the only timestamp, "
        "or in a live input with none, when a message arrived.",
    )
    delay: Duration | None = Field(
        default=None,
        description="How long to wait for rows that come out of order. It replaces a "
        "`WATERMARK`'s delay, and rows are then taken as they come.",
    )
    where: str | None = Field(
        default=None,
        description="Keep only the messages that meet this condition. It reads the columns, and "
        "any other field by its path.",
    )
    drop_duplicates: bool | list[str] = Field(
        default=False,
        description="`true` drops a row that equals an earlier one. A list of columns compares "
        "only those and the time.",
    )

    @property
    def has_an_end(self) -> bool:
        """Whether a connector that can be live is to read it whole, as a file is."""
        return False

    def called(self, name: str) -> Self:
        """Return the settings for a binding of this name, which may be the default of one."""
        return self

    def columns(self) -> Schema | None:
        """Return the fields of its messages, where the settings alone tell them."""
        return None

    @property
    def withdrawable(self) -> Collection[str]:
        """The fields of which a message can say that their last value no longer holds."""
        return ()

    def for_dry_run(self) -> Self:
        """Return settings with which a dry run takes no message that the real run should get."""
        return self

    def keeping_to(self, component: str, stream: str) -> Self:
        """Return the settings for one component's stream. A connector may route by those names."""
        return self

    def service_settings(self) -> dict[str, object] | None:
        """Return how the services that it discovers are called, where no table says."""
        return None


class OutputSettings(Writing):
    url: Url

    def check_members(self, names: Sequence[str] | None) -> None:
        """Raise for an action whose payload it cannot use. None stands for what is no object."""


class MessageOutput(OutputSettings):
    """An output that sends each row as one message."""

    format: Annotated[Literal["json", "jsonl", "csv", "senml", "bare"] | None, AnyCase] = None  # type: ignore[assignment]
    payload: JsonValue = Field(
        None, description="A template for the message. Without one it is the row, as JSON."
    )
    timeout: Seconds = Field(
        "10 s", description="How long to wait for an answer before trying again."
    )


def revealed(secret: Secret | None) -> str | None:
    return secret.get_secret_value() if secret else None


class Endpoint(Settings):
    """The settings of what is reached over a network."""

    url: Url

    @cached_property
    def address(self) -> Address:
        return Address.parse(self.url)


class Credentials(Settings):
    username: str | None = Field(None, description="The user to sign in as.")
    password: Secret | None = Field(None, description="That user's password.")


class Tls(Endpoint):
    secure_scheme: ClassVar[str | None] = None
    """The scheme that asks for TLS, where that goes by the scheme."""

    ca_file: str | None = Field(
        None, description="The authority to trust, as a PEM file, in place of the system's."
    )
    cert_file: str | None = Field(None, description="The client's certificate, as a PEM file.")
    key_file: str | None = Field(
        None, description="The certificate's private key, if it is in a file of its own."
    )
    key_password: Secret | None = Field(None, description="The password of that key.")

    @field_validator("ca_file", "cert_file", "key_file")
    @classmethod
    def _has_tls(cls, path: str | None, info: ValidationInfo) -> str | None:
        """Someone who names a certificate must not be left to talk in the clear."""
        start = f"{cls.secure_scheme}://"
        if path and cls.secure_scheme and not info.data.get("url", start).lower().startswith(start):
            raise ValueError(f"this URL has no TLS; start it with {start}")
        return path

    @property
    def is_secure(self) -> bool:
        return self.url.lower().startswith(f"{self.secure_scheme}://")

    def certificate_files(self) -> dict[str, str]:
        """Return the paths that are given, by the names of their settings."""
        paths = {"ca_file": self.ca_file, "cert_file": self.cert_file, "key_file": self.key_file}
        return {name: path for name, path in paths.items() if path}


class Remote(Tls, Credentials):
    """The settings of a server that may ask for a certificate, a password, or both."""

    @property
    def login(self) -> tuple[str | None, str | None]:
        """The user and the password. A setting overrides the URL."""
        address = self.address
        return self.username or address.username, revealed(self.password) or address.password
