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
from tidegate.export.url_secrets import pieces_of
from tidegate.lang.sql.syntax import CreateInput, CreateSink
from tidegate.project.files import SETTINGS_FILE, read_source
from tidegate.project.program import Program
from tidegate.project.project import Project

_SECRET_KEYS = ("password", "key_password", "token", "headers", "options")
_URL = "url"


class Addresses:
    """A secret that is written out becomes a variable of the environment, as others are."""

    def __init__(self, project: Project, program: Program) -> None:
        self._secrets = project.secrets
        self._written: dict[tuple[str, str], str] = {}
        """By its key and its value, the reference that stands for each such secret."""
        self._urls: dict[str, str] = {}
        """What stands for each URL that holds some."""
        for name, table in (*_written_settings(project), *_settings_of(program)):
            for owner, key, value in _suspects_in(name, table):
                written = self._secrets.hidden(value) if isinstance(table, BaseModel) else value
                if key == _URL:
                    self._note_url(owner, written)
                elif "${" not in written:
                    self._reference(f"{owner}_{key}", key, value)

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
        for url, copy in sorted(self._urls.items(), reverse=True):  # A longer one goes first.
            for spelt, spelt_copy in zip(_spellings(url), _spellings(copy), strict=True):
                whole = rf"""{re.escape(spelt)}(?=['"\s]|$)"""
                text = spelt_copy.join(re.split(whole, text))
        for (key, value), reference in self._written.items():
            secret = "|".join(map(re.escape, _spellings(value)))
            place = rf"""(\b{re.escape(key)}['"`]?\s*[=:]\s*['"])(?:{secret})(?=['"])"""
            text = text if key == _URL else re.sub(place, rf"\g<1>{reference}", text)
        return text

    def require_no_secret(self, settings: str) -> None:
        for owner, key, value in _suspects_in("", tomllib.loads(settings)):
            if any(kind for _, kind in pieces_of(value)) if key == _URL else "${" not in value:
                message = (
                    f"the `{key}` of `{owner}` is written out, and cannot be taken out of a copy"
                )
                raise mistake("secret", message, hint="write it as ${NAME}, and set that variable")

    def _note_url(self, owner: str, url: str) -> None:
        copy = "".join(
            self._reference(f"{owner}_{kind}", _URL, piece) if kind else piece
            for piece, kind in pieces_of(url)
        )
        if copy != url:
            self._urls[url] = copy

    def _reference(self, name: str, key: str, value: str) -> str:
        variable = re.sub(r"\W", "_", name, flags=re.ASCII).upper()
        while f"${{{variable}}}" in self._written.values():
            variable += "_"
        return self._written.setdefault((key, value), f"${{{variable}}}")


def _spellings(text: str) -> list[str]:
    """As it is, and as SQL and JSON escape it."""
    in_json = [json.dumps(text, ensure_ascii=only)[1:-1] for only in (False, True)]
    return [text, text.replace("'", "''"), *in_json, in_json[1].replace("/", r"\/")]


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
    for name, url in (*project.options.inputs, *project.options.outputs):
        yield name or "result", {_URL: url}


def _suspects_in(
    owner: str, table: object, all_secret: bool = False
) -> Iterator[tuple[str, str, str]]:
    """Yield the owner, the key and the value of each secret. Any URL has the key `url`."""
    if isinstance(table, list):
        for each in table:
            yield from _suspects_in(owner, {_URL: each} if isinstance(each, str) else each)
    for key, given in dict(table).items() if isinstance(table, Mapping | BaseModel) else ():
        value = given.get_secret_value() if isinstance(given, SecretStr) else given
        is_secret = all_secret or key in _SECRET_KEYS
        if not isinstance(value, str):
            if key not in ("params", "fields", "payload", "allow"):
                is_own = is_secret or key == "program"
                yield from _suspects_in(owner if is_own else key, value, is_secret)
        elif value and (is_secret or isinstance(given, SecretStr)):
            yield owner, key, value
        elif key in (_URL, "instances"):
            yield owner, _URL, value
