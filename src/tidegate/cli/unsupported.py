"""The commands and options of Spark, which this version does not have."""

from itertools import pairwise
from typing import Any

from typer.core import TyperGroup

from tidegate.cli.exits import exit_statuses
from tidegate.diagnostics import mistake

_COMMANDS = "export"
_OPTIONS = ("--master",)


class RefusingUnsupported(TyperGroup):
    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        words = [word for each in args for word in each.split("=", each.startswith("--"))]
        found = [f"tidegate {word}" for word in words[:1] if word in _COMMANDS.split()]
        found += [word for word in words if word in _OPTIONS]
        found += ["--engine spark"] if ("--engine", "spark") in pairwise(words) else []
        if found:
            with exit_statuses():
                raise mistake(
                    "unsupported",
                    f"`{found[0]}` is not supported in this version",
                    hint="it runs programs in one process; see `tidegate --help`",
                )
        return super().resolve_command(ctx, args)
