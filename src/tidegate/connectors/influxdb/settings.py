"""The settings of `influxdb://` and `influxdbs://`."""

from typing import Any, ClassVar, Literal, Self
from urllib.parse import unquote

from pydantic import Field, field_validator, model_validator

from tidegate.connectors.address import Address
from tidegate.connectors.listening import is_loopback
from tidegate.connectors.settings import (
    InputSettings,
    OutputSettings,
    Remote,
    Seconds,
    Secret,
    Tls,
)
from tidegate.formats.settings import Texts


class Influx(Remote):
    secure_scheme: ClassVar = "influxdbs"

    token: Secret | None = Field(None, description="An API token: to send, or to ask of senders.")
    timeout: Seconds = Field("10 s", description="How long a write may take.")

    @field_validator("url")
    @classmethod
    def _is_an_address(cls, url: str) -> str:
        if {"/", "?"} & set(Address.parse(url).path.rstrip("/")):
            raise ValueError("write it as influxdb://HOST:PORT/DATABASE; the rest are settings")
        return url

    @field_validator("token")
    @classmethod
    def _fits_a_header(cls, token: Secret | None) -> Secret | None:
        if token and not ((text := token.get_secret_value()).isascii() and text.isprintable()):
            raise ValueError("a token is one line of ASCII")
        return token

    @property
    def database(self) -> str:
        """In version 2 it is the bucket."""
        return unquote(self.address.path.rstrip("/"))

    def over_http(self) -> dict[str, Any]:
        """Return what the same connection is in the settings of `http://`."""
        username, password = self.login
        scheme = "https" if self.is_secure else "http"
        return {name: getattr(self, name) for name in (*Tls.model_fields, "token", "timeout")} | {
            "url": f"{scheme}://{self.address.place}",
            "username": username,
            "password": Secret(password) if password else None,
        }


class InfluxInput(Influx, InputSettings):
    format: Literal["influx"] = "influx"
    time_format: Literal["epoch_ns"] = "epoch_ns"
    measurement: Texts = Field((), description="The measurements to take. The default is all.")
    public: bool = Field(False, description="Let other machines write with no token or password.")

    @model_validator(mode="after")
    def _can_listen(self) -> Self:
        guarded = self.token or self.login[1] or self.ca_file
        if not (guarded or self.public or is_loopback(self.address.host)):
            raise ValueError(
                "an input listens at this address, and anyone on the network could write to it: "
                "set `token`, or `public = true`"
            )
        if self.is_secure and not self.cert_file:
            raise ValueError("to listen with TLS, set `cert_file`")
        return self


class InfluxOutput(Influx, OutputSettings):
    measurement: str | None = Field(
        None, min_length=1, description="The one to write, or for an input those to take."
    )
    tags: Texts | None = Field(
        None, description="The columns that tell series apart. The default is texts and ids."
    )
    fields: Texts | None = Field(
        None, min_length=1, description="The columns of values. The default is all the others."
    )
    time: str | None = Field(None, description="The column that has each point's time.")
    org: str | None = Field(None, description="The organisation, in version 2.")
    retention_policy: str | None = Field(None, description="In version 1: not the default one.")

    @field_validator("url")
    @classmethod
    def _names_a_database(cls, url: str) -> str:
        if not Address.parse(url).path.strip("/"):
            raise ValueError("it needs a database or a bucket, as in influxdb://localhost/plant")
        return url

    @model_validator(mode="after")
    def _is_of_one_version(self) -> Self:
        if self.retention_policy and self.is_version_2:
            raise ValueError("`retention_policy` is for version 1, and `token` and `org` for 2")
        return self

    @property
    def is_version_2(self) -> bool:
        return bool(self.token or self.org)
