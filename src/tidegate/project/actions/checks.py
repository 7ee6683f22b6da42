"""What can be seen to be wrong with an action's function or program before it is called."""

import inspect
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from tidegate.connectors.programs import Runner, check_command
from tidegate.diagnostics import Mistakes, did_you_mean, mistake
from tidegate.plan.types import Schema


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
    check_command(program, base)
    Runner(program, schema, zone, base)


def _not_by_name(function: Callable[..., Any]) -> Exception:
    message = f"{name_of(function)} cannot be given a command's values by name"
    return mistake("bad-action-function", message, hint="wrap it, as in def start(id, args): ...")
