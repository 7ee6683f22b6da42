"""`tidegate.toml`: its sections, and the profile that overrides them."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from tidegate.diagnostics import Diagnostic, Mistakes, Source, Span, did_you_mean, mistake
from tidegate.project.files import SETTINGS_FILE, offset_of, read_source
from tidegate.project.layers import Layer, Table
from tidegate.project.names import spelling
from tidegate.project.toml_places import KeyPath, place_of_key

_KEYS = ("timezone", "params", "inputs", "outputs")
_UNSUPPORTED_KEYS = ("devices", "actions")


@dataclass(frozen=True)
class Section:
    """The top of the file, or one profile."""

    timezone: Layer | None = None
    params: Mapping[str, Any] = field(default_factory=dict)
    inputs: Table = field(default_factory=dict)
    outputs: Table = field(default_factory=dict)


def read_sections(path: Path | None, profile: str | None, mistakes: Mistakes) -> list[Section]:
    """Return the sections that apply, in rising precedence. Every profile is checked."""
    sections: list[Section] = []
    profiles: dict[str, Section] = {}
    if path is not None:
        file = _SettingsFile(path, mistakes)
        sections.append(file.section((), (*_KEYS, "profiles")))
        profiles = {
            name: file.section(("profiles", name), _KEYS) for name in file.table("profiles")
        }
    if profile is None:
        return sections
    if (name := spelling(profile, profiles)) is None:
        known = f"the profiles are {', '.join(profiles)}" if profiles else None
        raise mistake(
            "unknown-profile",
            f"there is no profile `{profile}`",
            hint=did_you_mean(profile, profiles)
            or known
            or f"add a table [profiles.{profile}] to {SETTINGS_FILE}",
        )
    return [*sections, profiles[name]]


class _SettingsFile:
    def __init__(self, path: Path, mistakes: Mistakes) -> None:
        self.base = path.parent
        self.source = read_source(path)
        self.document = _parse(self.source)
        self.mistakes = mistakes

    def section(self, at: KeyPath, keys: tuple[str, ...]) -> Section:
        values = self.table(*at)
        for key in values:
            if key in _UNSUPPORTED_KEYS:
                message = f"[{key}] is not supported in this version"
                self._report("unsupported", message, (*at, key), "remove it")
            elif key not in keys:
                hint = did_you_mean(key, keys) or f"the settings here are {', '.join(keys)}"
                self._report("unknown-setting", f"there is no setting `{key}`", (*at, key), hint)
        return Section(
            self._layer(at) if "timezone" in values else None,
            self.table(*at, "params"),
            self._bindings((*at, "inputs")),
            self._bindings((*at, "outputs")),
        )

    def table(self, *at: str | int) -> dict[str, Any]:
        value = self._value(at)
        if isinstance(value, dict):
            return value
        name = ".".join(key for key in at if isinstance(key, str))
        hint = f"start it with a line [{name}], and write its settings below"
        self._report("bad-setting", f"`{name}` must be a table", at, hint)
        return {}

    def _bindings(self, at: KeyPath) -> Table:
        return {
            name: [self._layer((*at, name, index)) for index in range(len(value))]
            if isinstance(value, list)
            else [self._layer((*at, name))]
            for name, value in self.table(*at).items()
        }

    def _layer(self, at: KeyPath) -> Layer:
        return Layer(self.table(*at), self.base, partial(self._place, at))

    def _place(self, at: KeyPath, path: KeyPath) -> Span:
        return place_of_key(self.source, at + path)

    def _value(self, at: KeyPath) -> Any:
        value: Any = self.document
        for key in at:
            try:
                value = value[key]
            except (KeyError, TypeError):
                return {}
        return value

    def _report(self, code: str, message: str, at: KeyPath, hint: str) -> None:
        self.mistakes.add(Diagnostic(code, message, place_of_key(self.source, at), hint))


def _parse(source: Source) -> dict[str, Any]:
    try:
        return tomllib.loads(source.text)
    except tomllib.TOMLDecodeError as error:
        message, _, where = str(error).rpartition(" (at ")
        start = len(source.text.rstrip())
        if numbers := re.findall(r"\d+", where):
            line, column = map(int, numbers)
            start = offset_of(source, line, column)
        raise mistake(
            "toml-syntax",
            f"this is not valid TOML: {message[0].lower()}{message[1:]}",
            Span(source, start, start + 1),
            'a setting is written as in url = "readings.csv", with text in quotes',
        ) from None
