"""How a command ends: 0 done, 1 the run failed, 2 the program or the call is wrong."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from tidegate.cli.terminal import printable, say, styled
from tidegate.diagnostics import ProgramError, TidegateError, UserCodeError, run_error

FAILED = 1
WRONG = 2


@contextmanager
def exit_statuses() -> Iterator[None]:
    stop_on_signals()
    try:
        yield
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except KeyboardInterrupt:
        say("Stopped before the end of the input. No output file was changed.")
        sys.exit(FAILED)
    except MemoryError:
        hint = "`tidegate explain` names the steps whose state has no bound"
        say(_highlighted(str(run_error("out-of-memory", "the memory has run out", hint=hint))))
        sys.exit(FAILED)
    except TidegateError as error:
        if isinstance(error, UserCodeError) and error.__cause__:
            from tidegate.framework.failures import users_traceback

            say(users_traceback(error.__cause__))
        say(_highlighted(str(error)))
        sys.exit(WRONG if isinstance(error, ProgramError) else FAILED)


class QuickExit:
    """Spares a run that has succeeded the taking apart of its modules.

    Not if the project's Python has run, which may count on that to flush a file.
    """

    is_allowed = False

    def __call__(self) -> None:
        if self.is_allowed:
            from tidegate.project.python.files import PythonFiles

            if not any(map(PythonFiles.home_of, list(sys.modules.values()))):
                sys.stdout.flush()
                sys.stderr.flush()
                os._exit(0)


def stop_on_signals() -> None:
    """Make SIGINT and SIGTERM raise, also while a read is waiting on a pipe."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)


def _highlighted(text: str) -> str:
    lines = []
    for line in map(printable, text.split("\n")):
        if line.startswith("  hint:"):
            lines.append(styled(line, "cyan", sys.stderr))
        else:
            lines.append(line if line.startswith("  ") else styled(line, "red", sys.stderr))
    return "\n".join(lines)
