"""Paths and logins as an export spells them: from the root, and with no secret."""

import json
import re
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from urllib.parse import unquote

from pydantic import BaseModel, SecretStr

from tidegate.connectors.files.paths import local_path
from tidegate.connectors.kafka.properties import properties_of
from tidegate.connectors.kafka.settings import Kafka
from tidegate.diagnostics import mistake
from tidegate.lang.sql.syntax import CreateInput, CreateSink
from tidegate.project.files import SETTINGS_FILE, read_source
from tidegate.project.program import Program
from tidegate.project.project import Project

_PARAMETER = r"[?&][\w.-]*(?:password|token|secret|api.?key)="
_IN_A_URL = re.compile(rf"(?i)^notify:(.+)|^[^/]+://[^:/]*:([^/]+)@|{_PARAMETER}([^&#]+)")
_WEB_FOLDER = r"https?://[^\s'\"]*/"
_WEBHOOK_KEY = re.compile(r"[\w:@-]{20,}")
_SECRET_KEYS = ("password", "key_password", "token", "headers", "options")


class Addresses:
    """A secret that is written out becomes a variable of the environment, as others are."""

    def __init__(self, project: Project, program: Program) -> None:
        self._secrets = project.secrets
        self._written: dict[tuple[str, str], str] = {}
        """By its key and its value, the reference that stands for each such secret."""
        for name, table in (*_settings_of(program), *_written_settings(project)):
            for owner, key, value in _secrets_in(name, table):
                if "${" not in self._secrets.hidden(value) and (key, value) not in self._written:
                    self._written[key, value] = self._reference(owner, key)

    def path(self, url: str, base: Path) -> str:
        folder = "/" * url.endswith("/")
        return self._secrets.hidden(f"{(base / local_path(url)).absolute()}{folder}")

    def kafka_client(self, settings: Kafka, base: Path) -> dict[str, str]:
        own = {key: value.get_secret_value() for key, value in settings.options.items()}
        written = {value: reference for (_, value), reference in self._written.items()}
        references = self._secrets.references | written
        references |= {unquote(value): reference for value, reference in references.items()}
        return {
            key: references.get(value, self._secrets.hidden(value))
            if key in own or key.endswith("password")
            else self._secrets.hidden(value)
            for key, value in (properties_of(settings, base.absolute()) | own).items()
        }

    def without_secrets(self, text: str) -> str:
        """Take them out of a file or a flag."""
        for (key, value), reference in self._written.items():
            in_sql = value.replace("'", "''")
            in_json = (json.dumps(value, ensure_ascii=only)[1:-1] for only in (False, True))
            secret = f"(?:{'|'.join(map(re.escape, [value, in_sql, *in_json]))})"
            place = rf"""(\b{re.escape(key)}['"`]?\s*[=:]\s*['"]){secret}(?=['"])"""
            if key == "url":
                before = rf"(?i:notify:|{_PARAMETER}|{_WEB_FOLDER})|://[^:/\s]*:"
                place = rf"({before}){secret}(?=['\"@&#/?]|$)"
            text = re.sub(place, rf"\g<1>{reference}", text)
        return text

    def require_no_secret(self, settings: str) -> None:
        for owner, key, value in _secrets_in("", tomllib.loads(settings)):
            if "${" not in value:
                message = (
                    f"the `{key}` of `{owner}` is written out, and cannot be taken out of a copy"
                )
                raise mistake("secret", message, hint="write it as ${NAME}, and set that variable")

    def _reference(self, owner: str, key: str) -> str:
        wanted = f"{owner}_{'secret' if key == 'url' else key}"
        variable = re.sub(r"\W", "_", wanted, flags=re.ASCII).upper()
        while f"${{{variable}}}" in self._written.values():
            variable += "_"
        return f"${{{variable}}}"


def _settings_of(program: Program) -> Iterator[tuple[str, BaseModel | None]]:
    yield from ((each.stream, each.source.settings) for each in program.bindings)
    yield from ((each.name, each.settings) for each in program.destinations)
    yield from ((each.device.name, each.settings) for each in program.actions)


def _written_settings(project: Project) -> Iterator[tuple[str, object]]:
    """A copy of the files also holds those that a flag or a profile has overridden."""
    for path in project.files:
        if path.name == SETTINGS_FILE:
            yield "", tomllib.loads(read_source(path).text)
    yield from ((x.name.text, x.settings) for x in (project.flows.nodes if project.flows else ()))
    for each in project.statements:
        if isinstance(each, CreateInput | CreateSink):
            yield each.name.text, each.settings


def _secrets_in(
    owner: str, table: object, all_secret: bool = False
) -> Iterator[tuple[str, str, str]]:
    """Yield the owner, the key and the value of each, from settings or from a file's tables."""
    if isinstance(table, list):
        yield from (found for each in table for found in _secrets_in(owner, each))
    for key, given in dict(table).items() if isinstance(table, Mapping | BaseModel) else ():
        value = given.get_secret_value() if isinstance(given, SecretStr) else given
        is_secret = all_secret or key in _SECRET_KEYS
        if not isinstance(value, str):
            if key not in ("params", "fields", "payload"):
                yield from _secrets_in(owner if is_secret else key, value, is_secret)
        elif value and (is_secret or isinstance(given, SecretStr)):
            yield owner, key, value
        elif key == "url":
            yield from ((owner, key, "".join(found)) for found in _IN_A_URL.findall(value))
            if re.match(_WEB_FOLDER, value, re.IGNORECASE):
                parts = re.split("[?#]", value)[0].split("/")[3:]
                yield from ((owner, key, part) for part in parts if _WEBHOOK_KEY.fullmatch(part))
