"""Gives an application its own copy of the definitions that it uses."""

import ast
import sys
from collections.abc import Iterator
from functools import cache
from itertools import groupby, pairwise
from pathlib import Path

from tidegate.frozen import frozen

_SUPPORT = Path(__file__).with_name("support")
_MODULES = [
    *(_SUPPORT / f"{name}.py" for name in ("spellings", "places", "values", "readers", "inputs")),
    _SUPPORT.parents[2] / "engines" / "spark" / "kafka_source.py",
    *(_SUPPORT / f"{name}.py" for name in ("writers", "topics", "job", "live_job", "hosting")),
    _SUPPORT.parents[2] / "engines" / "training" / "fitting.py",
    _SUPPORT.parents[2] / "engines" / "spark" / "training.py",
    _SUPPORT / "models.py",
]
"""Each after those that it imports."""


@frozen
class _Definition:
    name: str
    text: str
    uses: frozenset[str]
    module: str | None = None
    """For an import, where it is from."""


def support_for(program: str) -> tuple[str, str]:
    """Return the imports and the definitions without which a program would not run."""
    known = _definitions()
    needed: set[str] = set()
    waiting = list(_names(ast.parse(program)))
    while waiting:
        if (name := waiting.pop()) in known and name not in needed:
            needed.add(name)
            waiting += known[name].uses
    used = [each for each in known.values() if each.name in needed]
    texts = [each.text for each in used if each.module is None]
    # Constants of one line stand together.
    gaps = ("\n" if "\n" not in one + other else "\n\n\n" for one, other in pairwise(texts))
    body = "".join(map("".join, zip(texts, [*gaps, ""], strict=False)))
    return _imports([each for each in used if each.module is not None]), body


def _imports(imports: list[_Definition]) -> str:
    def heading(each: _Definition) -> tuple[bool, bool, str]:
        module = each.module or each.text
        is_standard = module.partition(".")[0] in sys.stdlib_module_names
        return not is_standard, bool(each.module), module

    blocks: dict[bool, list[str]] = {}
    for (is_foreign, is_from, module), group in groupby(sorted(imports, key=heading), heading):
        names = sorted(each.text for each in group)
        renamed = [name for name in names if " as " in name]
        plain = ", ".join(name for name in names if name not in renamed)
        lines = (
            f"from {module} " * is_from + f"import {each}" for each in (plain, *renamed) if each
        )
        blocks.setdefault(is_foreign, []).extend(lines)
    return "\n\n".join(map("\n".join, blocks.values()))


@cache
def _definitions() -> dict[str, _Definition]:
    found: dict[str, _Definition] = {}
    for path in _MODULES:
        for each in _defined_in(path.read_text("utf-8")):
            assert found.setdefault(each.name, each) == each, f"two meanings of {each.name}"
    return found


def _defined_in(source: str) -> Iterator[_Definition]:
    lines, body = source.split("\n"), ast.parse(source).body
    for statement, following in zip(body, [*body[1:], None], strict=True):
        match statement:
            case ast.Import(names) | ast.ImportFrom(names=names):
                module = getattr(statement, "module", "")
                for alias in () if module.startswith("tidegate") else names:
                    name = alias.asname or alias.name
                    yield _Definition(name, ast.unparse(alias), frozenset(), module)
            case ast.Assign([ast.Name(name)]) | ast.FunctionDef(name) | ast.ClassDef(name):
                first = min(
                    each.lineno for each in [statement, *getattr(statement, "decorator_list", ())]
                )
                last = following if isinstance(following, ast.Expr) else statement
                text = "\n".join(lines[first - 1 : last.end_lineno])
                yield _Definition(name, text, _names(statement))


def _names(tree: ast.AST) -> frozenset[str]:
    return frozenset(node.id for node in ast.walk(tree) if isinstance(node, ast.Name))
