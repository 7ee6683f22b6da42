"""`init` and `test`."""

import shlex
import sys
import textwrap
from collections.abc import Sequence
from pathlib import Path

from tidegate.cli.exits import FAILED
from tidegate.cli.settling import settle_in
from tidegate.cli.terminal import counted, printable, styled
from tidegate.diagnostics import RunError, mistake
from tidegate.project.options import Options
from tidegate.tools.starter import start_project

_NEXT = (
    ("run {}", "what the alarms would have done on readings.csv"),
    ("test {}", "its tests, on a virtual clock"),
    ("simulate {} --profile sim", "a day of simulated machines"),
)


def init_project(folder: Path) -> None:
    for path in start_project(folder):
        print(f"wrote {printable(str(path))}")
    commands = [(command.format(shlex.quote(str(folder))), why) for command, why in _NEXT]
    width = max(len(command) for command, _ in commands)
    print("\nTry:")
    for command, why in commands:
        print(f"  tidegate {printable(command):{width}}  {styled(f'# {why}', 'dim', sys.stdout)}")


def run_cases(paths: Sequence[Path], only: str, options: Options) -> None:
    from tidegate.tools.testing.cases import find_cases

    cases = [case for case in find_cases(paths) if only.casefold() in case.script.name.casefold()]
    if not cases:
        raise mistake("no-tests", f"no case has `{only}` in its name")
    settle_in()
    failed = 0
    for case in cases:
        try:
            case.run(options.params, options.profile)
        except (AssertionError, RunError) as error:
            problem = "\n".join(map(printable, str(error).split("\n")))
        else:
            print(styled("ok    ", "green", sys.stdout), printable(case.script.name), flush=True)
            continue
        failed += 1
        print(styled("FAILED", "red", sys.stdout), printable(case.script.name))
        print(textwrap.indent(problem, "  "), flush=True)
    print(f"{counted(len(cases), 'case')}: {len(cases) - failed} passed, {failed} failed")
    if failed:
        sys.exit(FAILED)
