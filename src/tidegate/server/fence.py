"""Which files a program that came in a request may name."""

import glob
import os
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from tidegate.connectors.fence import admitted
from tidegate.connectors.files.paths import local_path
from tidegate.connectors.registry import scheme_of
from tidegate.diagnostics import Mistakes, Span, mistake
from tidegate.project.program import STANDARD_STREAM, Program

_SECRET_SUFFIXES = (".pem", ".key", ".p12", ".pfx", ".env")
_HINT = "keep it in the project's folder, or start the server with --allow-folder DIR"


class Fence:
    def __init__(self, folders: Sequence[Path], state: Path) -> None:
        self._folders, self._state = [each.resolve() for each in folders], state.resolve()
        self._trusted: list[str] = []

    def trust(self, path: Path) -> None:
        """Let programs go on naming what the project named when its owner started the server."""
        self._trusted.append(_real(path))

    def require(self, path: Path) -> None:
        if not self.holds(path):
            real = _real(path)
            if not any(real == each or fnmatchcase(real, each) for each in self._trusted):
                message = "this names a file that is outside the project, or is hidden or a key"
                raise mistake("outside-project", message, hint=_HINT)

    def holds(self, path: Path) -> bool:
        real = Path(_real(path))
        if real.is_relative_to(self._state) or real.name.lower().endswith(_SECRET_SUFFIXES):
            return False
        inner = (real.relative_to(each) for each in self._folders if real.is_relative_to(each))
        return any(not any(part.startswith(".") for part in each.parts) for each in inner)


def admit_the_rest(program: Program) -> None:
    """Pass through the fence the files that compiling does not open."""
    mistakes = Mistakes()
    for url, base, span in _places(program):
        with mistakes.gathered(span):
            if scheme_of(url) == "sqlite":
                from tidegate.connectors.sqlite.paths import database_path

                admitted(database_path(url, base))
            elif scheme_of(url) == "file":
                path = admitted(base / local_path(url))
                for name in glob.glob(str(path / "*" if path.is_dir() else path), recursive=True):  # noqa: PTH207
                    admitted(Path(name))
    mistakes.raise_any()


def _places(program: Program) -> Iterator[tuple[str, Path, Span | None]]:
    for source in (each.source for each in program.bindings if each.source.bound):
        is_piped = source.settings.url == STANDARD_STREAM
        yield "/dev/stdin" if is_piped else source.settings.url, source.base, source.place("url")
    for output in program.destinations:
        if output.settings and not output.printed:
            yield output.settings.url, output.base, output.span
    yield from ((each.url, each.base, each.span) for each in program.actions if each.url)


def _real(path: Path) -> str:
    """`**` may stand for no folder at all, and the pattern of a time may hold slashes."""
    if "\0" in str(path):
        raise mistake("bad-path", "a path cannot hold a NUL character")
    if ".." in str(path).partition("{")[2] or ".." in str(path).partition("*")[2]:
        raise mistake("outside-project", "`..` cannot follow a pattern in a path", hint=_HINT)
    return os.path.realpath(path)
