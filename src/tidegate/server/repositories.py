"""Components, streams, policies and actions, one at a time. A change is an edit of their file."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

import tomlkit
from tomlkit.exceptions import TOMLKitError

from tidegate.diagnostics import ProgramError, Source, Span, did_you_mean, mistake
from tidegate.lang.common.syntax import Syntax, Unreadable, only
from tidegate.lang.common.tokens import tokenize
from tidegate.lang.design import syntax as design
from tidegate.lang.design.parsing import parse_design
from tidegate.lang.sql import parse_sql
from tidegate.lang.sql import syntax as sql
from tidegate.plan.names import spelling
from tidegate.project.files import SETTINGS_FILE
from tidegate.server.workspace import Texts, kind_of

Repository = Literal["components", "streams", "policies", "actions"]
Bindings = Mapping[str, Mapping[str, Any] | None]
"""By section of the settings, a definition's table there. None leaves it as it is."""

_NOUNS = {"components": "component", "streams": "stream", "policies": "policy", "actions": "action"}
_SECTIONS = ("inputs", "outputs", "devices", "actions")
_NEW_FILES = {"sql": "registered.sql", "design": "registered.tide"}


@dataclass(frozen=True)
class Entry:
    repository: Repository
    name: str
    kind: str
    span: Span

    @property
    def file(self) -> str:
        return self.span.source.name


def entries(texts: Texts, repository: Repository) -> list[Entry]:
    """A definition with a mistake of syntax is left out."""
    found: list[Entry] = []
    for name, text in texts.items():
        with suppress(ProgramError):
            found += _entries(_parsed(name, text))
    return [each for each in found if each.repository == repository]


def find(texts: Texts, repository: Repository, typed: str) -> Entry:
    known = {each.name: each for each in entries(texts, repository)}
    if (name := spelling(typed, known)) is None:
        message = f"no .tide or .sql file has the {_NOUNS[repository]} `{typed}`"
        raise mistake("not-found", message, hint=did_you_mean(typed, known))
    return known[name]


def registered(
    texts: Texts, repository: Repository, text: str, file: str | None, bindings: Bindings
) -> tuple[dict[str, str], str]:
    """Return the new texts and the name. What it needs, such as its streams, may come with it."""
    file = file or _NEW_FILES["sql" if _is_sql(text) else "design"]
    if kind_of(file) not in _NEW_FILES:
        raise mistake("not-a-program", f"{file} is no .tide or .sql file")
    name = _the_one(repository, _read(file, text)).name
    if spelling(name, [each.name for each in entries(texts, repository)]):
        hint = f"change it with PUT /api/{repository}/{name}"
        raise mistake("name-taken", f"there is a {_NOUNS[repository]} `{name}` already", hint=hint)
    parts = (_ended(file, each).strip() for each in (texts.get(file, ""), text))
    return _bound({**texts, file: "\n\n".join(filter(None, parts)) + "\n"}, name, bindings), name


def changed(texts: Texts, entry: Entry, text: str, bindings: Bindings) -> dict[str, str]:
    statements = _read(entry.file, text)
    new, span = _the_one(entry.repository, statements), entry.span
    if not spelling(new.name, [entry.name]):
        hint = "to rename it, register the new one and remove the old"
        raise mistake(
            "bad-request", f"the text defines `{new.name}`, not `{entry.name}`", hint=hint
        )
    if any(not new.span.start <= each.span.start < new.span.end for each in statements):
        raise mistake("bad-request", f"the text must define only `{entry.name}`")
    old = texts[entry.file]
    edited = old[: span.start] + new.span.text + old[span.end :]
    return _bound({**texts, entry.file: edited}, entry.name, bindings)


def removed(texts: Texts, entry: Entry) -> dict[str, str]:
    """Its tables in the settings go with it, and so does a file that held nothing else."""
    old, span, edited = texts[entry.file], entry.span, dict(texts)
    after = re.sub(r"\A\s*;", "", old[span.end :])
    before = old[: span.start]
    edited[entry.file] = before + (after.lstrip() if before[-1:] in ("", "\n") else after)
    if not edited[entry.file].strip():
        del edited[entry.file]
    if SETTINGS_FILE in texts and entry.repository in ("components", "streams"):
        document = _settings(texts)
        for level in (document, *document.get("profiles", {}).values()):
            for table in (level.get(section, {}) for section in _SECTIONS):
                for key in [k for k in table if spelling(k.partition(".")[0], [entry.name])]:
                    del table[key]
        edited[SETTINGS_FILE] = tomlkit.dumps(document)
    return edited


def _bound(texts: dict[str, str], name: str, bindings: Bindings) -> dict[str, str]:
    if not (given := {key: table for key, table in bindings.items() if table is not None}):
        return texts
    document = _settings(texts)
    try:
        for section, table in given.items():
            tables = document.setdefault(section, tomlkit.table(is_super_table=True))
            if table:
                tables[spelling(name, tables) or name] = table
            else:
                tables.pop(spelling(name, tables) or name, None)
    except (TOMLKitError, TypeError, ValueError):
        raise mistake(
            "bad-setting", "a setting has no value, or one that TOML cannot hold"
        ) from None
    return texts | {SETTINGS_FILE: tomlkit.dumps(document)}


def _settings(texts: Texts) -> Any:
    try:
        return tomlkit.parse(texts.get(SETTINGS_FILE, ""))
    except TOMLKitError as error:
        raise mistake("bad-setting", f"{SETTINGS_FILE} cannot be read: {error}") from None


def _is_sql(text: str) -> bool:
    first = tokenize(Source("text", text), r"//[^\n]* |")[:1]
    return any(each.key in ("CREATE", "SELECT", "WITH") for each in first)


def _ended(file: str, text: str) -> str:
    """The last statement of a file of SQL need not have its semicolon."""
    last = tokenize(Source(file, text))[-1:] if kind_of(file) == "sql" else []
    return next((f"{text[: x.end]};{text[x.end :]}" for x in last if x.key != ";"), text)


def _parsed(file: str, text: str) -> list[Syntax]:
    if kind_of(file) == "sql":
        return list(parse_sql(Source(file, text)))
    return parse_design(Source(file, text)) if kind_of(file) == "design" else []


def _read(file: str, text: str) -> list[Syntax]:
    statements = _parsed(file, text)
    if mistakes := [d for each in only(Unreadable, statements) for d in each.diagnostics]:
        raise ProgramError(mistakes)
    return statements


def _the_one(repository: Repository, statements: list[Syntax]) -> Entry:
    own = [each for each in _entries(statements) if each.repository == repository]
    if len(own) != 1:
        message = f"the text must define one {_NOUNS[repository]}, and it defines {len(own)}"
        raise mistake("bad-request", message, hint="to change more at once, use /api/deploy")
    return own[0]


def _entries(statements: list[Syntax]) -> Iterator[Entry]:
    for each in statements:
        match each:
            case design.DeviceDefinition():
                yield Entry("components", each.name.text, "component", each.span)
            case design.ActionDefinition():
                yield Entry("actions", each.name.text, "action", each.span)
            case design.RuleDefinition():
                yield Entry("policies", each.name.text, each.kind, each.span)
            case design.ComponentDefinition(type=None):
                yield Entry("policies", each.name.text, "controller", each.span)
            case design.ComponentDefinition():
                yield Entry("streams", each.name.text, "context", each.span)
            case design.StreamDefinition() | sql.CreateInput():
                yield Entry("streams", each.name.text, "declared", each.span)
            case design.ProcessingStream() | sql.View():
                yield Entry("streams", each.name.text, "computed", each.span)
            case sql.CreateSink():
                yield Entry("streams", each.name.text, "sink", each.span)
