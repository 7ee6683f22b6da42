"""Finds the connector for a URL."""

import re
from importlib import import_module
from pathlib import Path
from typing import cast

from tidegate.connectors.interface import Connector, Reader, Writer
from tidegate.connectors.settings import InputSettings, OutputSettings
from tidegate.diagnostics import did_you_mean, mistake
from tidegate.plan.types import Schema

ENTRY_POINT_GROUP = "tidegate.connectors"
_BUILT_IN = {"file": "tidegate.connectors.files"}


def open_input(settings: InputSettings, base: Path, zone: str) -> Reader:
    """`base` is the folder that a relative path starts from."""
    return _connector(settings.url).open_input(settings, base, zone)


def open_output(settings: OutputSettings, base: Path, schema: Schema, zone: str) -> Writer:
    return _connector(settings.url).open_output(settings, base, schema, zone)


def _connector(url: str) -> Connector:
    prefix = re.match(r"([a-z][a-z0-9+.-]+)://", url, re.IGNORECASE)
    scheme = prefix[1].lower() if prefix else "file"
    if scheme in _BUILT_IN:
        return cast(Connector, import_module(_BUILT_IN[scheme]))
    from importlib.metadata import entry_points

    installed = entry_points(group=ENTRY_POINT_GROUP)
    if scheme in installed.names:
        return cast(Connector, installed[scheme].load())
    raise mistake(
        "unknown-scheme",
        f"no connector is installed for `{scheme}://`",
        hint=did_you_mean(scheme, [*_BUILT_IN, *installed.names])
        or "give a file, a glob, or `-` for standard input or output",
    )
