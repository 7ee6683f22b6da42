"""Python that cannot be parsed or imported, as a mistake at its place."""

import ast
import linecache
import sys
from types import ModuleType
from typing import NoReturn

from tidegate.diagnostics import Source, Span, TidegateError, did_you_mean, mistake
from tidegate.framework.failures import failure, users_line
from tidegate.framework.stamp import GENERATE_AGAIN, MODULE, is_generated
from tidegate.project.files import offset_of


def parsed(source: Source) -> ast.Module:
    try:
        return ast.parse(source.text, source.name)
    except (SyntaxError, ValueError) as error:
        line, column = getattr(error, "lineno", 1), getattr(error, "offset", 1)
        start = offset_of(source, line or 1, column or 1)
        raise mistake("python-syntax", error.args[0], Span(source, start, start + 1)) from None
    except (RecursionError, MemoryError):
        message = "this is nested too deeply for Python"
        raise mistake("python-syntax", message, Span(source, 0, 1)) from None


def raise_failure(what: str, error: BaseException) -> NoReturn:
    if isinstance(error, TidegateError):
        raise error
    if isinstance(error, ModuleNotFoundError) and error.name == MODULE:
        message = f"the project has no {MODULE}.py yet"
        raise mistake("not-generated", message, users_line(error), GENERATE_AGAIN) from None
    module, name = _missing_name(error)
    if module and is_generated(linecache.getline(vars(module).get("__file__") or "", 1)):
        hint = did_you_mean(name, filter(str.isidentifier, vars(module)))
        hint = hint or f"if the design has it, {GENERATE_AGAIN}"
        message = f"the generated module has no `{name}`"
        raise mistake("not-generated", message, users_line(error), hint) from None
    raise failure(f"importing {what}", error, None)


def _missing_name(error: BaseException) -> tuple[ModuleType | None, str]:
    if isinstance(error, AttributeError) and isinstance(error.obj, ModuleType):
        return error.obj, error.name or ""
    if isinstance(error, ImportError) and str(error).startswith("cannot import name"):
        return sys.modules.get(error.name or ""), str(error).split("'")[1]
    return None, ""
