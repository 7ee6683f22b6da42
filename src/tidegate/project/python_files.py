"""Importing a project's Python files, for the functions that they define."""

import ast
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from types import ModuleType
from typing import Any

from tidegate.diagnostics import Diagnostic, Source, Span, TidegateError, UserCodeError, mistake
from tidegate.project.files import offset_of, read_source
from tidegate.project.user_functions import decorated

_DECORATORS = ("function", "aggregate", "stateful")

_being_imported: set[Path] = set()


def functions_in(path: Path) -> list[Callable[..., Any]]:
    """Import a file that uses the decorators. Any other, such as a script, is never run."""
    source = read_source(path)
    if "tidegate" not in source.text or path.resolve() in _being_imported:
        return []
    tree = _parse(source)
    if not any(map(_names_a_decorator, ast.walk(tree))):
        return []
    module = ModuleType(f"tidegate_project_{path.stem}")
    module.__file__ = str(path.resolve())
    sys.modules[module.__name__] = module
    try:
        with _importing(path.resolve()), redirect_stdout(sys.stderr):
            exec(compile(tree, module.__file__, "exec"), vars(module))
    except TidegateError:
        raise
    except (Exception, SystemExit) as error:
        message = f"importing {path} raised {type(error).__name__}: {error}"
        raise UserCodeError([Diagnostic("python-failed", message)]) from error
    return decorated(vars(module).values())


def _parse(source: Source) -> ast.Module:
    try:
        return ast.parse(source.text, source.name)
    except SyntaxError as error:
        start = offset_of(source, error.lineno or 1, error.offset or 1)
        raise mistake("python-syntax", error.msg, Span(source, start, start + 1)) from None


def _names_a_decorator(node: ast.AST) -> bool:
    match node:
        case ast.FunctionDef(decorator_list=decorators):
            called = (getattr(decorator, "func", decorator) for decorator in decorators)
            return any(getattr(name, "attr", None) in _DECORATORS for name in called)
        case ast.ImportFrom(module="tidegate", names=names):
            return any(alias.name in (*_DECORATORS, "*") for alias in names)
        case _:
            return False


@contextmanager
def _importing(path: Path) -> Iterator[None]:
    """Let a file import its neighbours, and load its own project without running twice."""
    _being_imported.add(path)
    sys.path.insert(0, str(path.parent))
    try:
        yield
    finally:
        sys.path.remove(str(path.parent))
        _being_imported.remove(path)
