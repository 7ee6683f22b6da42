"""The statements of an application, as Python text."""

from __future__ import annotations

from tidegate.dialects.spark.text import indented
from tidegate.export.python_text import INDENT, literal
from tidegate.frozen import frozen

_WIDTH = 100


@frozen
class Code:
    """Items between brackets, on one line if they fit."""

    opening: str
    items: tuple[Code, ...] = ()
    closing: str = ""

    @property
    def flat(self) -> str:
        lone = "," * (len(self.items) == 1 and self.opening.endswith(("=(", " (")))
        return f"{self.opening}{', '.join(item.flat for item in self.items)}{lone}{self.closing}"

    def text(self, depth: int = 1) -> str:
        margin = INDENT * depth
        if not self.items or len(margin + self.flat) < _WIDTH:
            return margin + self.flat
        items = "".join(f"{item.text(depth + 1)},\n" for item in self.items)
        return f"{margin}{self.opening}\n{items}{margin}{self.closing}"


def call(function: str, *arguments: object, **keywords: object) -> Code:
    """Keywords whose value is None are left out."""
    named = (_of(value, f"{key}=") for key, value in keywords.items() if value is not None)
    return Code(f"{function}(", (*map(_of, arguments), *named), ")")


def assignment(name: str, value: object) -> str:
    return _of(value, f"{name} = ").text()


def _of(value: object, before: str = "") -> Code:
    match value:
        case Code():
            return Code(before + value.opening, value.items, value.closing)
        case list():
            return Code(f"{before}[", tuple(map(_of, value)), "]")
        case tuple():
            return Code(f"{before}(", tuple(map(_of, value)), ")")
        case dict():
            items = (_of(item, f"{literal(key)}: ") for key, item in value.items())
            return Code(f"{before}{{", tuple(items), "}")
    return Code(before + (literal(value) if isinstance(value, str) else repr(value)))


def with_sql(function: str, names: list[str], sql: str) -> str:
    opening = f"{INDENT}{function}({', '.join(map(literal, names))}, "
    if '"""' in sql or not sql.replace("\n", "").isprintable():
        return f"{opening}{sql!r})"
    prefix = "r" * ("\\" in sql)
    return f'{opening}{prefix}"""\n{indented(sql, 2 * INDENT)}\n{INDENT}""")'


def comment(text: str, margin: str = INDENT) -> str:
    return f"{margin}# {''.join(each if each.isprintable() else '?' for each in text)}"
