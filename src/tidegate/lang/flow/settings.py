"""A node's settings: one description checks a value, spells it as SQL, and draws its form."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import field
from typing import Any, Literal

from tidegate.frozen import frozen

Widget = Literal[
    "expression",
    "condition",
    "summary",
    "argument",
    "sql",
    "type",
    "column",
    "columns",
    "name",
    "duration",
    "bracket",
    "choice",
    "integer",
    "boolean",
    "text",
    "rows",
]

_USUAL_TYPES = ["DOUBLE", "STRING", "BIGINT", "BOOLEAN", "TIMESTAMP"]
_JSON_TYPES = {"columns": "array", "rows": "array", "integer": "integer", "boolean": "boolean"}
_DRAWN_AS = dict.fromkeys(["name", "choice", "integer", "boolean", "text", "rows"]) | {
    "argument": "expression"
}
"""Any other has a widget of its own name."""


@frozen
class Setting:
    name: str
    widget: Widget
    title: str
    help: str = ""
    required: bool = False
    default: Any = None
    example: Any = None
    choices: Sequence[str] = ()
    parts: Sequence[Setting] = ()
    """Those of each row."""
    only_if: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The values that its neighbours must have. Otherwise it is passed over."""
    advanced: bool = False
    hints: Mapping[str, str] = field(default_factory=dict)
    """For the form, such as another `widget`, or the `port` whose columns it offers."""
    objection: Callable[[str], str | None] | None = None
    """Says what is wrong with a text, if anything is."""

    def schema(self) -> dict[str, Any]:
        """Return its JSON Schema, with the hints for a form under `x-`."""
        examples = _USUAL_TYPES if self.widget == "type" else self.example and [self.example]
        items = schema_of(self.parts) if self.parts else {"type": "string"}
        type_ = _JSON_TYPES.get(self.widget, "string")
        schema = {
            "type": type_,
            "title": self.title,
            "description": self.help,
            "default": self.default,
            "examples": examples,
            "enum": list(self.choices),
            "items": type_ == "array" and items,
            "minimum": self.widget == "integer" and 1,
            "x-widget": _DRAWN_AS.get(self.widget, self.widget),
            "x-when": {name: list(values) for name, values in self.only_if.items()},
            "x-advanced": self.advanced,
            **{f"x-{name}": value for name, value in self.hints.items()},
        }
        return {k: v for k, v in schema.items() if v or (k == "default" and v is not None)}


def schema_of(settings: Sequence[Setting]) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": {each.name: each.schema() for each in settings},
        "required": [each.name for each in settings if each.required],
    }


def formulas(name: str, title: str, example: tuple[str, str], **options: Any) -> Setting:
    """Return a table of names, each with the expression that gives its value."""
    value: Widget = options.pop("value", "expression")
    parts = (
        Setting("name", "name", "Name", required=True, example=example[0]),
        Setting("value", value, "Value", required=True, example=example[1]),
    )
    return Setting(name, "rows", title, parts=parts, **options)


def typed_names(name: str, title: str, **options: Any) -> Setting:
    parts = (
        Setting("name", "name", "Name", required=True),
        Setting("type", "type", "Type", required=True),
    )
    return Setting(name, "rows", title, parts=(*parts, *options.pop("more", ())), **options)
