"""Telling users where their own Python failed."""

import linecache
import sysconfig
from pathlib import Path
from traceback import StackSummary, TracebackException, walk_tb

from tidegate.diagnostics import Diagnostic, Source, Span, UserCodeError
from tidegate.framework.stamp import is_generated

_NOT_THEIRS = (
    *map(sysconfig.get_path, ("stdlib", "purelib", "platlib")),
    str(Path(__file__).parents[1]),
)


class MisfitError(Exception):
    """A value does not fit the design. The message follows the name of the method."""


class WorkerError(Exception):
    """The traceback of the user's code, as the process that ran it wrote it."""


def failure(what: str, error: BaseException, method: Span | None, given: str = "") -> UserCodeError:
    """Return the error to raise for what a method raised or returned for a `given` input."""
    place = users_line(error) or method
    if isinstance(error, MisfitError):
        return UserCodeError([Diagnostic("wrong-result", f"{what} {error}{given}", place)])
    raised = f"{type(error).__name__}: {error}".removesuffix(": ")
    message = f"{what} raised {raised}{given}"
    failed = UserCodeError([Diagnostic("python-failed", message, place)])
    failed.__cause__ = error
    return failed


def users_line(error: BaseException) -> Span | None:
    """Return the last line of the user's own code that ran."""
    lines = [(frame.f_code.co_filename, line) for frame, line in walk_tb(error.__traceback__)]
    return next((line_in(source_of(f), line) for f, line in reversed(lines) if is_users(f)), None)


def users_traceback(error: BaseException) -> str:
    if isinstance(error, WorkerError):
        return str(error)
    whole = TracebackException.from_exception(error)
    part: TracebackException | None = whole
    while part:
        part.stack = StackSummary.from_list([f for f in part.stack if is_users(f.filename)])
        part = part.__cause__ or part.__context__
    return "".join(whole.format())


def source_of(file: str) -> Source:
    """Return a file as it was imported, under the shortest name that leads to it."""
    path, here = Path(file), Path.cwd()
    name = path.relative_to(here) if path.is_relative_to(here) else path
    return Source(str(name), "".join(linecache.getlines(file)))


def line_in(source: Source, number: int) -> Span:
    *before, line = source.text.split("\n")[:number]
    start = sum(map(len, before)) + len(before)
    return Span(source, start + len(line) - len(line.lstrip()), start + len(line.rstrip()))


def is_users(file: str) -> bool:
    if file.startswith("<") or any(Path(file).is_relative_to(each) for each in _NOT_THEIRS):
        return False
    return not is_generated(linecache.getline(file, 1))
