"""The docs' tables of settings come from the models. To write them afresh, run this module."""

import json
import re
import tomllib

import pytest

from tests.commands import ROOT
from tidegate.connectors.calls import ServiceSettings
from tidegate.connectors.registry import input_model, live_connector, output_model, service_kind
from tidegate.connectors.settings import InputSettings, OutputSettings, Secret

PAGE = ROOT / "docs" / "connectors.md"
PAGES = sorted(page for page in (ROOT / "docs").glob("*.md") if "<!-- settings" in page.read_text())
TABLE = re.compile(r"(?<=<!-- settings of )(\w+) -->\n.*?(?=<!-- end -->)", re.DOTALL)
CALLS = re.compile(r"(?<=<!-- settings for calls to )(\w+) -->\n.*?(?=<!-- end -->)", re.DOTALL)


def table(scheme):
    connector = (
        live_connector("file", follow=True)
        if scheme == "follow"
        else live_connector(f"{scheme.replace('opcua', 'opc.tcp')}://")
    )
    sides = {
        side: {n: field for n, field in model.model_fields.items() if n not in common.model_fields}
        for side, model, common in [
            ("in", connector.input_settings, InputSettings),
            ("out", connector.output_settings, OutputSettings),
        ]
        if model
    }
    lines = ["| setting | for | default | meaning |", "|---|---|---|---|"]
    for name, field in {n: f for fields in sides.values() for n, f in fields.items()}.items():
        where = ", ".join(side for side, fields in sides.items() if name in fields)
        lines.append(f"| `{name}` | {where} | {cells(name, field)} |")
    return "\n".join(lines) + "\n"


def calls_table(kind):
    model = service_kind({kind: []} if kind == "program" else {"url": f"{kind}://"}).settings
    own = [
        name for name in model.model_fields if name not in (*ServiceSettings.model_fields, "url")
    ]
    lines = [f"| `{name}` | {cells(name, model.model_fields[name])} |" for name in own]
    return "\n".join(["| setting | default | meaning |", "|---|---|---|", *lines]) + "\n"


def cells(name, field):
    assert field.description, f"`{name}` has no description"
    unset = field.default_factory or field.is_required() or field.default is None
    default = "" if unset else f"`{json.dumps(field.default)}`"
    secret = " A secret." if Secret.__name__ in str(field.annotation) else ""
    return f"{default} | {field.description}{secret}"


def regenerated(text):
    text = CALLS.sub(lambda found: f"{found[1]} -->\n{calls_table(found[1])}", text)
    return TABLE.sub(lambda found: f"{found[1]} -->\n{table(found[1])}", text)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_tables_of_settings_are_those_of_the_models(page):
    text = page.read_text()
    assert TABLE.search(text)
    assert text == regenerated(text), "run: python -m tests.connectors.test_docs"


@pytest.mark.parametrize("scheme", TABLE.findall(PAGE.read_text()))
def test_the_promises_are_those_that_the_connectors_declare(scheme):
    connector = live_connector(f"{scheme}://")
    row = next(line for line in PAGE.read_text().splitlines() if line.startswith(f"| `{scheme}"))
    promises = [cell.strip() for cell in row.split("|")[2:4]]
    assert promises == [connector.input_promise or "", connector.output_promise or ""]


@pytest.mark.parametrize("page", ["connectors.md", "field.md", "databases.md"])
def test_the_examples_are_valid_settings(page):
    examples = re.findall(r"```toml\n(.*?)```", PAGE.with_name(page).read_text(), re.DOTALL)
    assert examples
    for example in map(tomllib.loads, examples):
        for section, model in [("inputs", input_model), ("outputs", output_model)]:
            for values in example.get(section, {}).values():
                model(values).model_validate(values)


if __name__ == "__main__":
    for each in PAGES:
        each.write_text(regenerated(each.read_text()))
