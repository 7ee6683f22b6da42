"""What can be seen to be wrong with an action's function or program before it is called."""

import inspect
import re
import shutil
from collections.abc import Callable, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

from tidegate.diagnostics import Mistakes, did_you_mean, mistake
from tidegate.formats.payloads import TextTemplate, placeholders
from tidegate.plan.types import Schema

_INTERPRETER = re.compile(r"(ba|da|z|k|fi|a|c|tc)?sh|python[\d.]*|perl|ruby|node|php|pwsh|su")
_TAKES_CODE = re.compile(r"-[a-z]*[ce][a-z]*|-r|--eval|--command|-Command")


def wanted_by(function: Callable[..., Any], schema: Schema) -> dict[str, str]:
    """Return, for each parameter that a function is given, the name of the command's value."""
    wanted: dict[str, str] = {}
    mistakes = Mistakes()
    known = [name for name in schema.names if "." not in name]
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except ValueError:
        raise _not_by_name(function) from None
    for parameter in parameters:
        if parameter.kind is parameter.POSITIONAL_ONLY:
            raise _not_by_name(function)
        if parameter.kind is parameter.VAR_KEYWORD:
            wanted |= {name: name for name in known if name not in wanted.values()}
        elif parameter.kind is parameter.VAR_POSITIONAL:
            continue
        elif field := schema.find(parameter.name) or schema.find(parameter.name.replace("_", "")):
            wanted[parameter.name] = field.name
        elif parameter.default is parameter.empty:
            with mistakes.gathered():
                raise mistake(
                    "bad-action-function",
                    f"{name_of(function)} takes `{parameter.name}`, which the command has not",
                    hint=did_you_mean(parameter.name, known) or f"it can take {', '.join(known)}",
                )
    mistakes.raise_any()
    return wanted


def name_of(function: Callable[..., Any]) -> str:
    return getattr(function, "__name__", type(function).__name__)


def check_program(program: Sequence[str], schema: Schema, zone: str, base: Path) -> None:
    command = program[0]
    if placeholders(command):
        message = "a value from a message cannot choose the program to run"
        raise mistake("bad-program", message, hint="name one program, and pass it the value")
    if shutil.which(base.absolute() / command if "/" in command else command) is None:
        hint = "give each argument as an item of its own" if " " in command else None
        if (base / command).is_file():
            hint = f"make it executable, and name it as ./{command.removeprefix('./')}"
        raise mistake("bad-program", f"there is no program `{command}` to run", hint=hint)
    mistakes = Mistakes()
    for argument in program[1:]:
        with mistakes.gathered():
            TextTemplate(argument, schema, zone)
    mistakes.raise_any()
    _refuse_values_in_code(program)


def _refuse_values_in_code(program: Sequence[str]) -> None:
    interprets = False
    for before, argument in pairwise(program):
        interprets |= bool(_INTERPRETER.fullmatch(Path(before).name))
        if interprets and _TAKES_CODE.fullmatch(before) and placeholders(argument):
            raise mistake(
                "bad-program",
                f"a value inside the text after {before} would be run as code",
                hint="""pass it after the code: ["sh", "-c", 'echo "$1"', "sh", "{id}"]""",
            )


def _not_by_name(function: Callable[..., Any]) -> Exception:
    message = f"{name_of(function)} cannot be given a command's values by name"
    return mistake("bad-action-function", message, hint="wrap it, as in def start(id, args): ...")
