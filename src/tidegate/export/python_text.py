"""Python source, laid out as Ruff would leave it at any usual line length."""

import re
import textwrap
from collections.abc import Iterable, Sequence

from tidegate.framework.interface import Signature

WIDTH = 88
INDENT = "    "

Lines = list[str]


def literal(text: str) -> str:
    return repr(text) if '"' in text else f'"{repr(text)[1:-1]}"'


def docstring(text: str, depth: int) -> Lines:
    indent = INDENT * depth
    if len(line := f'{indent}"""{text}"""') <= WIDTH:
        return [line]
    wrapped = textwrap.wrap(f'"""{text}', WIDTH, initial_indent=indent, subsequent_indent=indent)
    return [*wrapped, f'{indent}"""'] if len(wrapped) > 1 else [line]


def listed(opening: str, items: Sequence[str], closing: str, depth: int) -> Lines:
    """Put the items on the line that opens them, or else each on its own."""
    indent = INDENT * depth
    if len(line := f"{indent}{opening}{', '.join(items)}{closing}") <= WIDTH or not items:
        return [line]
    return [indent + opening, *(f"{indent}{INDENT}{item}," for item in items), indent + closing]


def method(signature: Signature, decorator: str, body: Lines) -> Lines:
    parameters = [f"{name}: {hint}" for name, hint in signature.parameters]
    decorators = ["staticmethod", decorator] if signature.static else [decorator]
    return [
        *(f"{INDENT}@{name}" for name in decorators),
        *listed(
            f"def {signature.name}(",
            parameters if signature.static else ["self", *parameters],
            f") -> {signature.returns}:",
            1,
        ),
        *docstring(signature.about, 2),
        *body,
    ]


def class_(heading: Lines, about: str, members: Iterable[Lines]) -> Lines:
    return [*heading, *docstring(about, 1), *(line for m in members if m for line in ("", *m))]


def standard_imports(blocks: Iterable[Lines]) -> Lines:
    """Return the imports that these definitions need from Python's own library."""
    needs = {
        r"\bdt\.": "import datetime as dt",
        r"@abstractmethod": "from abc import abstractmethod",
        r"\bIterable\[": "from collections.abc import Iterable",
        r"@dataclass": "from dataclasses import dataclass",
        r"\bDecimal\b": "from decimal import Decimal",
        r"\(StrEnum\)": "from enum import StrEnum",
        r"-> Self:": "from typing import Self",
        r"@final": "from typing import final",
    }
    text = code_of(blocks)
    return [line for pattern, line in needs.items() if re.search(pattern, text)]


def code_of(blocks: Iterable[Lines]) -> str:
    """Return the text of some definitions without their strings, to look for names in."""
    text = "\n".join(line for block in blocks for line in block)
    return re.sub(r'''(?s)""".*?"""|"(\\.|[^"\\])*"|'(\\.|[^'\\])*\'''', "", text)


def module(opening: Iterable[Lines], definitions: Iterable[Lines]) -> str:
    head = "\n\n".join("\n".join(block) for block in opening if block)
    return "\n\n\n".join([head, *map("\n".join, definitions)]) + "\n"
