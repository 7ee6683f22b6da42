"""The settings of `tidegate.toml` and of each connector, as their models have them."""

import json
import re
import tomllib
from inspect import isclass
from typing import get_args

from tests.docs.pages import PAGES, anchor, read
from tests.docs.tables.markdown import listed, sentences, table
from tidegate.connectors.modbus.registers import Register
from tidegate.connectors.registry import live_connector, schemes_by_connector, service_kind
from tidegate.connectors.services.calls import ServiceSettings
from tidegate.connectors.settings import Credentials, InputSettings, OutputSettings, Secret, Tls
from tidegate.connectors.sim.settings import Faults, Signal
from tidegate.formats.settings import Settings
from tidegate.project.actions.settings import ActionSettings
from tidegate.project.settings.file import KEYS

_SIGNING_IN = Credentials.model_fields | Tls.model_fields
"""Most connectors have these, so they stand in one table."""
_MODELS = {
    "inputs": [InputSettings],
    "outputs": [OutputSettings],
    "signing-in": [Credentials, Tls],
    "actions": [ActionSettings],
    "services": [ServiceSettings],
    "registers": [Register],
    "signals": [Signal],
    "faults": [Faults],
}
_TOLD_WITH = {"sqlite": "postgresql"}


def sections():
    return table(["key", "holds"], ([f"`{key}`", meaning] for key, meaning in KEYS.items()))


def of_models(name):
    fields = (field for model in _MODELS[name] for field in _fields(model).items())
    return table(["setting", "default", "meaning"], ([f"`{n}`", *_cells(n, f)] for n, f in fields))


def of_connector(name):
    connector = _connector(name)
    sides = {
        "in": _fields(connector.input_settings, InputSettings),
        "out": _fields(connector.output_settings, OutputSettings),
    }
    own, note = _split(sides["in"] | sides["out"])
    rows = (
        [f"`{key}`", ", ".join(side for side in sides if key in sides[side]), *_cells(key, field)]
        for key, field in own.items()
    )
    return table(["setting", "for", "default", "meaning"], rows) + note


def of_calls(kind):
    model = service_kind({kind: []} if kind == "program" else {"url": f"{kind}://"}).settings
    own, note = _split(_fields(model, ServiceSettings))
    rows = ([f"`{key}`", *_cells(key, field)] for key, field in own.items())
    return table(["setting", "default", "meaning"], rows) + note


def connectors():
    extras = tomllib.loads(read("pyproject.toml"))["project"]["optional-dependencies"]
    rows = []
    for name, schemes in schemes_by_connector().items():
        connector, extra = _connector(name), {"xmpp": "notify", "ingest": "server"}.get(name, name)
        starts = listed(f"{each}:" if each == "notify" else f"{each}://" for each in schemes)
        rows.append(
            [
                "a path, with `follow = true`" if name == "file" else starts,
                _section_of(_TOLD_WITH.get(name, name)),
                connector.input_promise or "",
                connector.output_promise or "",
                f"`{extra}`" if extra in extras else "",
            ]
        )
    return table(["URL", "see", "in", "out", "extra to install"], sorted(rows, key=_by_page))


def _by_page(row):
    """In the order in which the pages tell of them."""
    title, page = re.fullmatch(r"\[(.*)\]\((.*)#.*", row[1]).groups()
    return page, read(f"docs/{page}").index(f"{title}\n")


def _connector(name):
    if name == "file":
        return live_connector("readings.csv", follow=True)
    return live_connector(f"{schemes_by_connector()[name][0]}://")


def _section_of(name):
    """Link to where a connector's settings stand. This also keeps any from having no such place."""
    if name == "ingest":
        return "[Rows in and out](server.md#rows-in-and-out)"
    for page in PAGES:
        above, found, _ = read(page).partition(f"<!-- generated: connector {name} -->")
        if found:
            title = re.findall("^## (.*)", above, re.MULTILINE)[-1]
            link = f"{page.removeprefix('docs/')}#{anchor(title)}"
            return f"[{title.removeprefix('Settings of ')}]({link})"
    raise AssertionError(f"no page has <!-- generated: connector {name} -->")


def _fields(model, common=Settings):
    """Return its own fields by name, and those of a nested model that says nothing of itself."""
    found = {}
    for name, field in model.model_fields.items() if model else ():
        if (name == "url" and not field.description) or name in common.model_fields:
            continue
        inner = [x for x in _within(field.annotation) if isclass(x) and issubclass(x, Settings)]
        if inner and not field.description:
            found |= {f"{name}.{key}": each for key, each in _fields(inner[0]).items()}
        else:
            found[field.alias or name] = field
    return found


def _within(annotation):
    return [annotation, *(each for part in get_args(annotation) for each in _within(part))]


def _split(fields):
    usual = [
        name
        for name, field in _SIGNING_IN.items()
        if name in fields and fields[name].description == field.description
    ]
    note = f"\nIt also takes [{listed(usual)}](connectors.md#passwords-and-tls).\n" if usual else ""
    return {name: field for name, field in fields.items() if name not in usual}, note


def _cells(name, field):
    assert field.description, f"`{name}` has no description"
    unset = field.default_factory or field.is_required() or field.default in (None, (), [])
    parts = _within(field.annotation)
    choices = [each for each in parts if isinstance(each, str)]
    is_told = all(f"`{each}`" in field.description.replace('"', "") for each in choices)
    return [
        "" if unset else f"`{json.dumps(field.default)}`",
        sentences(
            field.description,
            not is_told and f"It is one of {listed(choices)}.",
            Secret in parts and "A secret.",
        ),
    ]
