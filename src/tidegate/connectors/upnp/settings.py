"""The settings of `upnp://ADDRESS/TYPE`."""

import re
from ipaddress import IPv4Address
from typing import Self

from pydantic import Field, field_validator, model_validator

from tidegate.connectors.services.calls import ServiceSettings
from tidegate.connectors.settings import (
    NOTICING_DELAY,
    Duration,
    InputSettings,
    OutputSettings,
    Seconds,
    Url,
    seconds,
)
from tidegate.formats.settings import Settings
from tidegate.frozen import frozen

_URL = re.compile(r"upnp://([^:/]*)(?::(\d{1,5}))?(?:/([\w:.-]*))?", re.IGNORECASE | re.ASCII)
_TYPE = re.compile(
    r"(urn:[\w.-]+:(?:device|service):([\w.-]+)):(\d{1,9})", re.IGNORECASE | re.ASCII
)
_SSDP_PORT = 1900
_SHORTEST_POLL = 0.1


@frozen
class Network:
    address: str
    """This machine's own on it. With 0.0.0.0 the system chooses."""
    port: int

    def __str__(self) -> str:
        return f"{self.address}:{self.port}"


@frozen
class Kind:
    """A type of device or of service: its URN, the name in that, or nothing for any."""

    text: str

    @property
    def search_target(self) -> str:
        return self.text if ":" in self.text else "ssdp:all" if self.text else "upnp:rootdevice"

    def covers(self, announced: str) -> bool:
        """A later version of a type has all that an earlier one has."""
        if not self.text:
            return announced == "upnp:rootdevice"
        wanted, offered = (_TYPE.fullmatch(each.lower()) for each in (self.text, announced))
        if wanted and offered:
            return wanted[1] == offered[1] and int(wanted[3]) <= int(offered[3])
        return offered is not None and offered[2] == self.text.lower()


def _parsed(url: str) -> tuple[Network, Kind]:
    if (parts := _URL.fullmatch(url)) is None:
        raise ValueError("write it as upnp://ADDRESS/TYPE, or upnp:///TYPE for the default network")
    host, kind = (parts[1] or "0.0.0.0").lower(), parts[3] or ""
    try:
        address = IPv4Address("127.0.0.1" if host == "localhost" else host)
    except ValueError:
        raise ValueError(
            "it starts with this machine's IPv4 address on the network to search; "
            f"for the default network, write upnp:///{kind or parts[1]}"
        ) from None
    if not 0 < (port := int(parts[2] or _SSDP_PORT)) < 2**16:
        raise ValueError("it needs a port from 1 to 65535")
    if ":" in kind and not _TYPE.fullmatch(kind):
        raise ValueError(
            "a type is such as MediaServer, or urn:schemas-upnp-org:device:MediaServer:1"
        )
    return Network(str(address), port), Kind(kind)


class Upnp(Settings):
    url: Url

    @field_validator("url")
    @classmethod
    def _is_a_search(cls, url: str) -> str:
        _parsed(url)
        return url

    @property
    def network(self) -> Network:
        return _parsed(self.url)[0]

    @property
    def kind(self) -> Kind:
        return _parsed(self.url)[1]


class UpnpInput(Upnp, InputSettings):
    delay: Duration | None = NOTICING_DELAY
    search_every: Seconds = Field(
        "1 min", description="How often to search, besides listening for announcements."
    )
    max_age: Seconds | None = Field(
        None, description="How long a device may be silent, if that is less than it announces."
    )
    timeout: Seconds = Field("5 s", description="How long a description or a reading may take.")
    action: str | None = Field(None, description="The action that `poll` calls.")
    poll: Duration | None = Field(
        None, description="How often to call it on each device. The input is then a stream."
    )

    @model_validator(mode="after")
    def _polls_an_action(self) -> Self:
        if (self.poll is None) != (self.action is None):
            raise ValueError("`poll` and `action` go together")
        if self.poll is not None and seconds(self.poll) < _SHORTEST_POLL:
            raise ValueError("`poll` is at least 100 ms")
        return self

    def service_settings(self) -> dict[str, object]:
        return {"url": self.url}


class UpnpTarget(Upnp):
    device: str | None = Field(
        None,
        pattern=r"^uuid:[!-~]{1,200}$",
        description="The device's UDN, as `uuid:...`. Otherwise that is the reference or id.",
    )


class UpnpService(UpnpTarget, ServiceSettings):
    pass


class UpnpOutput(UpnpTarget, OutputSettings):
    timeout: Seconds = Field("5 s", description="How long the device may take to answer.")
