"""Finds the connector for a URL."""

import re
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, cast

from tidegate.connectors.interface import Connector, Reader, Writer
from tidegate.connectors.settings import InputSettings, OutputSettings
from tidegate.diagnostics import did_you_mean, mistake
from tidegate.plan.types import Schema

if TYPE_CHECKING:
    from importlib.metadata import EntryPoints

ENTRY_POINT_GROUP = "tidegate.connectors"
_BUILT_IN = {"file": "tidegate.connectors.files"}
_LIVE_SCHEMES = (
    *("mqtt", "mqtts", "kafka", "amqp", "amqps", "http", "https", "tcp"),
    *("postgresql", "sqlite", "influxdb", "modbus", "opc.tcp", "notify", "sim"),
)


def open_input(settings: InputSettings, base: Path, zone: str) -> Reader:
    """`base` is the folder that a relative path starts from."""
    return _connector(settings.url).open_input(settings, base, zone)


def open_output(settings: OutputSettings, base: Path, schema: Schema, zone: str) -> Writer:
    return _connector(settings.url).open_output(settings, base, schema, zone)


def scheme_of(url: str) -> str:
    prefix = re.match(r"([a-z][a-z0-9+.-]+)://", url, re.IGNORECASE)
    return prefix[1].lower() if prefix else "file"


def is_supported(url: str) -> bool:
    """False for a broker or a database that needs a file in its place. Raises for other schemes."""
    scheme = scheme_of(url)
    if scheme in _BUILT_IN or scheme in _installed().names:
        return True
    if scheme in _LIVE_SCHEMES:
        return False
    known = [*_BUILT_IN, *_LIVE_SCHEMES, *_installed().names]
    raise mistake(
        "unknown-scheme",
        f"there is no connector for `{scheme}://`",
        hint=did_you_mean(scheme, known) or "give a file, a glob, or `-` for a pipe",
    )


def _connector(url: str) -> Connector:
    scheme = scheme_of(url)
    if not is_supported(url):
        raise mistake(
            "unsupported",
            f"`{scheme}://` is not supported in this version",
            hint="put a file or `-` in its place, with --input, --output or a profile",
        )
    if scheme in _BUILT_IN:
        return cast(Connector, import_module(_BUILT_IN[scheme]))
    return cast(Connector, _installed()[scheme].load())


def _installed() -> "EntryPoints":
    from importlib.metadata import entry_points

    return entry_points(group=ENTRY_POINT_GROUP)
