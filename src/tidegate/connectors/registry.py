"""Finds the connector for a URL."""

import re
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, cast

from tidegate.connectors.interface import Connector, Reader, Writer
from tidegate.connectors.live import LiveConnector
from tidegate.connectors.services.calls import ServiceKind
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
    "influxdbs": "influxdb",
    "xmpps": "xmpp",
    "opc.tcp": "opcua",
    "sparkplug": "sparkplug",
    "sparkplugs": "sparkplug",
    **{name: name for name in ("mqtt", "kafka", "amqp", "http", "tcp", "sim", "ingest", "modbus")},
    **{name: name for name in ("postgresql", "sqlite", "influxdb", "notify", "xmpp", "upnp")},
}
_USE_A_FILE = "put a file or `-` in its place, with --input, --output or a profile"


def open_input(settings: InputSettings, base: Path, zone: str) -> Reader:
    """`base` is the folder that a relative path starts from."""
    url = settings.url
    connector = cast(Connector, _module(url)) if settings.has_an_end else _bounded(url)
    return connector.open_input(settings, base, zone)


def open_output(settings: OutputSettings, base: Path, schema: Schema, zone: str) -> Writer:
    return _bounded(settings.url).open_output(settings, base, schema, zone)


def schemes_by_connector() -> dict[str, tuple[str, ...]]:
    """Return each connector with its schemes, the plainest first."""
    found: dict[str, tuple[str, ...]] = {"file": ("file",)}
    for scheme in sorted(_PACKAGES, key=lambda each: (each != _PACKAGES[each], each)):
        if (package := _PACKAGES[scheme]) != "files":
            found[package] = (*found.get(package, ()), scheme)
    return found | {name: (name,) for name in sorted(_installed().names - _PACKAGES.keys())}


def scheme_of(url: str) -> str:
    prefix = re.match(r"notify(?=:)|[a-z][a-z0-9+.-]+(?=://)", url, re.IGNORECASE)
    return prefix[0].lower() if prefix else "file"


def is_unset(url: str) -> bool:
    """Whether it stands for a URL from the environment, which `check` and tests do without."""
    return scheme_of(url) == "unset"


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
    if settings.has_an_end:
        return None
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
        from tidegate.connectors.services.program import SERVICE

        return SERVICE
    url = str(values["url"])
    kind = None if is_unset(url) else getattr(_module(url), "SERVICE", None)
    if kind is None:
        raise mistake(
            "unsupported",
            f"a service cannot be called at `{scheme_of(url)}://`",
            hint="give a `url` with http, mqtt or upnp; or a `program`; or `python`",
        )
    return cast(ServiceKind, kind)


def _named_in(values: Mapping[str, object], follow: bool) -> LiveConnector | None:
    url = values.get("url")
    return live_connector(url, follow) if isinstance(url, str) and not is_unset(url) else None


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
    if scheme in _PACKAGES:
        return import_module(f"{__package__}.{_PACKAGES[scheme]}")
    if scheme in _installed().names:
        return cast(ModuleType, _installed()[scheme].load())
    raise mistake(
        "unknown-scheme",
        f"there is no connector for `{scheme}://`",
        hint=did_you_mean(scheme, [*_PACKAGES, *_installed().names])
        or "give a file, a glob, or `-` for a pipe",
    )


def _installed() -> "EntryPoints":
    from importlib.metadata import entry_points

    return entry_points(group=ENTRY_POINT_GROUP)
