"""Finds the connector for a URL."""

import re
from collections.abc import Mapping
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, cast

from tidegate.connectors.calls import ServiceKind
from tidegate.connectors.interface import Connector, Reader, Writer
from tidegate.connectors.live import LiveConnector
from tidegate.connectors.settings import InputSettings, OutputSettings
from tidegate.diagnostics import ProgramError, did_you_mean, mistake
from tidegate.plan.types import Schema

if TYPE_CHECKING:
    from importlib.metadata import EntryPoints

ENTRY_POINT_GROUP = "tidegate.connectors"
_PACKAGES = {
    "file": "files",
    "mqtts": "mqtt",
    "amqps": "amqp",
    "https": "http",
    "postgres": "postgresql",
    "xmpps": "xmpp",
    "opc.tcp": "opcua",
    "sparkplug": "sparkplug",
    "sparkplugs": "sparkplug",
    "unset": "unset",  # What a test has in the place of a URL from the environment.
    **{name: name for name in ("mqtt", "kafka", "amqp", "http", "tcp", "sim", "ingest", "modbus")},
    **{name: name for name in ("postgresql", "sqlite", "influxdb", "notify", "xmpp", "upnp")},
}
_USE_A_FILE = "put a file or `-` in its place, with --input, --output or a profile"


def open_input(settings: InputSettings, base: Path, zone: str) -> Reader:
    """`base` is the folder that a relative path starts from."""
    return _bounded(settings.url).open_input(settings, base, zone)


def open_output(settings: OutputSettings, base: Path, schema: Schema, zone: str) -> Writer:
    return _bounded(settings.url).open_output(settings, base, schema, zone)


def schemes_by_connector() -> dict[str, tuple[str, ...]]:
    """Return each connector that is here with its schemes, the plainest first."""
    found: dict[str, tuple[str, ...]] = {"file": ("file",)}
    for scheme in sorted(_PACKAGES, key=lambda each: (each != _PACKAGES[each], each)):
        if scheme not in ("file", "unset") and _built_in(package := _PACKAGES[scheme]):
            found[package] = (*found.get(package, ()), scheme)
    return found | {name: (name,) for name in sorted(_installed().names - _PACKAGES.keys())}


def scheme_of(url: str) -> str:
    prefix = re.match(r"notify(?=:)|[a-z][a-z0-9+.-]+(?=://)", url, re.IGNORECASE)
    return prefix[0].lower() if prefix else "file"


def is_supported(url: str) -> bool:
    """False for a scheme that needs a file in its place. Raises for an unknown one."""
    scheme = scheme_of(url)
    if _built_in(_PACKAGES.get(scheme)) or scheme in _installed().names:
        return True
    if scheme in _PACKAGES:
        return False
    raise mistake(
        "unknown-scheme",
        f"there is no connector for `{scheme}://`",
        hint=did_you_mean(scheme, [*_PACKAGES, *_installed().names])
        or "give a file, a glob, or `-` for a pipe",
    )


def live_connector(url: str, follow: bool = False) -> LiveConnector | None:
    """Return None for what is read to its end or written whole, as plain files are."""
    if scheme_of(url) != "file":
        module = _module(url)
    elif not follow:
        return None
    else:
        module = import_module(f"{__package__}.follow")
    return cast(LiveConnector | None, getattr(module, "CONNECTOR", None))


def source_connector(settings: InputSettings) -> LiveConnector | None:
    return live_connector(settings.url, getattr(settings, "follow", False))


def input_model(values: Mapping[str, object]) -> type[InputSettings]:
    """Return the class that checks an input's merged settings."""
    connector = _named_in(values, follow="follow" in values)
    if connector is None:
        return InputSettings
    if connector.input_settings is None:
        raise _one_way(values, "an output")
    return connector.input_settings


def output_model(values: Mapping[str, object]) -> type[OutputSettings]:
    """Return the class that checks an output's merged settings."""
    connector = _named_in(values, follow=False)
    if connector is None:
        return OutputSettings
    if connector.output_settings is None:
        raise _one_way(values, "an input")
    return connector.output_settings


def service_kind(values: Mapping[str, object]) -> ServiceKind:
    """Return how the service is called that a table's `program` or `url` names."""
    if "program" in values:
        from tidegate.connectors.program_service import SERVICE

        return SERVICE
    url = str(values["url"])
    kind = getattr(_module(url), "SERVICE", None) if is_supported(url) else None
    if kind is None:
        raise mistake(
            "unsupported",
            f"a service cannot be called at `{scheme_of(url)}://`",
            hint="give a `url` with http, mqtt or upnp; or a `program`; or `python`",
        )
    return cast(ServiceKind, kind)


def _named_in(values: Mapping[str, object], follow: bool) -> LiveConnector | None:
    url = values.get("url")
    return live_connector(url, follow) if isinstance(url, str) and is_supported(url) else None


def _one_way(values: Mapping[str, object], role: str) -> ProgramError:
    scheme = scheme_of(str(values["url"]))
    return mistake("unsupported", f"`{scheme}://` can only be {role}", hint=_USE_A_FILE)


def _bounded(url: str) -> Connector:
    if live_connector(url):
        message = f"`{scheme_of(url)}://` is live, and a file is needed here"
        raise mistake("unsupported", message, hint=_USE_A_FILE)
    return cast(Connector, _module(url))


def _module(url: str) -> ModuleType:
    scheme = scheme_of(url)
    if not is_supported(url):
        message = f"`{scheme}://` is not supported in this version"
        raise mistake("unsupported", message, hint=_USE_A_FILE)
    if name := _built_in(_PACKAGES.get(scheme)):
        return import_module(name)
    return cast(ModuleType, _installed()[scheme].load())


def _built_in(package: str | None) -> str | None:
    spec = find_spec(f"{__package__}.{package}") if package else None
    return spec.name if spec and spec.origin else None


def _installed() -> "EntryPoints":
    from importlib.metadata import entry_points

    return entry_points(group=ENTRY_POINT_GROUP)
