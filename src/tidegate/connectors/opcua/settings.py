"""The settings of `opc.tcp://HOST:PORT/PATH`."""

import re
from collections.abc import Collection, Sequence
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, ValidationInfo, field_validator

from tidegate.catalog.inputs import WITHDRAWN
from tidegate.connectors.address import Address
from tidegate.connectors.field.members import check_members, require_free_names
from tidegate.connectors.opcua.names import ID, NodeName
from tidegate.connectors.settings import (
    AnyCase,
    Duration,
    InputSettings,
    MessageOutput,
    Remote,
    Seconds,
    Secret,
)
from tidegate.formats.settings import Texts
from tidegate.plan.types import DOUBLE, STRING, TIMESTAMP, Schema

_EVERY_VARIABLE = Schema.of(
    [
        *(("ts", TIMESTAMP), ("node", STRING), ("value", DOUBLE)),
        *(("text", STRING), ("quality", STRING), ("reason", STRING)),
    ]
)


def _node(text: str) -> str:
    NodeName.parse(text)
    return text


Node = Annotated[str, AfterValidator(_node)]


class OpcUa(Remote):
    ca_file: str | None = Field(
        None, description="The authority that has signed the server's certificate, as PEM or DER."
    )
    cert_file: str | None = Field(
        None, description="The client's certificate, as PEM or DER, in place of Tidegate's own."
    )
    fingerprint: str | None = Field(
        None, description="The SHA-256 of the server's certificate, to trust that one alone."
    )
    plain_password: bool = Field(
        False, description="Send the password although `security` is not `encrypt`."
    )
    security: Annotated[Literal["encrypt", "sign", "none"], AnyCase] = Field(
        "encrypt", description="`encrypt`, `sign` or `none`. Tidegate never settles for less."
    )
    timeout: Seconds = Field(
        "10 s", description="How long to wait for an answer before trying again."
    )

    @field_validator("url")
    @classmethod
    def _is_a_server(cls, url: str) -> str:
        Address.parse(url)
        return url

    @field_validator("fingerprint")
    @classmethod
    def _is_a_digest(cls, fingerprint: str | None) -> str | None:
        digits = fingerprint and re.sub("[: ]", "", fingerprint.lower())
        if digits is not None and not re.fullmatch("[0-9a-f]{64}", digits):
            raise ValueError("it is 64 hexadecimal digits, which `tidegate preview URL` shows")
        return digits

    @field_validator("security")
    @classmethod
    def _keeps_its_word(cls, security: str, info: ValidationInfo) -> str:
        given = info.data
        if security == "none" and any(map(given.get, ("fingerprint", "ca_file", "cert_file"))):
            raise ValueError("with `none` no certificate is checked or shown, so name none")
        in_url = "url" in given and Address.parse(given["url"]).password
        is_exposed = security != "encrypt" and (isinstance(given.get("password"), Secret) or in_url)
        if is_exposed and not given.get("plain_password"):
            raise ValueError(
                "others could read the password; use `encrypt`, or set `plain_password = true`"
            )
        return security


class OpcUaInput(OpcUa, InputSettings):
    ids: Texts = Field((), description="What `{id}` stands for. In a path they can be found.")
    browse: Node | None = Field(
        None, description="Without `nodes`: the node whose variables are all read."
    )
    nodes: dict[str, Node] = Field(
        default_factory=dict, description="For each column, its node: a path or a node's id."
    )
    sample_every: Duration = Field(
        "250 ms", description="How often the server looks at a value. `0 s` is its fastest."
    )
    publish_every: Duration = Field("250 ms", description="How often it sends the changes.")
    queue_size: int = Field(
        100, ge=1, le=1_000_000, description="How many unsent changes of a node it keeps."
    )
    session_timeout: Seconds = Field(
        "1 min", description="How long it keeps them while the network is down."
    )
    clock: Annotated[Literal["source", "server", "local"], AnyCase] = Field(
        "source", description="Whose time `ts` is: the `source`'s, the `server`'s, or `local`."
    )
    uncertain: bool = Field(False, description="Take values of uncertain quality for readings.")

    @field_validator("nodes")
    @classmethod
    def _are_of_instances(cls, nodes: dict[str, str], info: ValidationInfo) -> dict[str, str]:
        require_free_names(nodes, ("ts", "id", "quality", "reason", WITHDRAWN))
        if nodes and info.data.get("browse"):
            raise ValueError("it takes the place of `browse`, so keep one of them")
        names = list(map(NodeName.parse, nodes.values()))
        needs_ids = any(each.has_id for each in names) and not info.data.get("ids")
        if needs_ids and not any(each.folder_of_ids for each in names):
            raise ValueError(f"list what {ID} stands for in `ids`")
        return nodes

    @property
    def withdrawable(self) -> Collection[str]:
        return self.nodes

    def columns(self) -> Schema | None:
        return None if self.nodes else _EVERY_VARIABLE


class OpcUaOutput(OpcUa, MessageOutput):
    call: Node | None = Field(
        None, description="A method to call. The payload's members are its arguments."
    )
    nodes: dict[str, Node] = Field(
        default_factory=dict,
        validate_default=True,
        description="For each column or member of a payload, its node: a path or a node's id.",
    )

    @field_validator("nodes")
    @classmethod
    def _has_a_target(cls, nodes: dict[str, str], info: ValidationInfo) -> dict[str, str]:
        require_free_names(nodes, ())
        if not nodes and info.data.get("call", "invalid") is None:
            raise ValueError('name what to write, as in { speed = "Press/Speed" }, or set `call`')
        return nodes

    def check_members(self, names: Sequence[str] | None) -> None:
        if not self.call:
            check_members(names, self.nodes, "nodes")
