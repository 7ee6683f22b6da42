"""The commands and their options. Each imports its work only when it is called."""

from collections.abc import Iterable
from typing import Annotated

from typer import Exit, Option, Typer

from tidegate.cli.commands import design, export, history, inspect, operate, run, serve, trials

_GROUPS = [each.app for each in (run, serve, inspect, design, trials, history, operate, export)]


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"tidegate {version('tidegate')}")
        raise Exit


def tidegate(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Turn sensor streams into decisions and actions."""


def application(groups: Iterable[Typer]) -> Typer:
    whole = Typer(
        callback=tidegate,
        add_completion=False,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
        epilog='Try: tidegate sql "SELECT COUNT(*) FROM r" --input r=readings.csv',
    )
    for group in groups:
        whole.add_typer(group)
    return whole


app = application(_GROUPS)
