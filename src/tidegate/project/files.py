"""Finding the files of a project."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextvars import ContextVar
from pathlib import Path
from types import MappingProxyType

from tidegate.connectors.fence import admitted
from tidegate.diagnostics import Mistakes, Source, did_you_mean, mistake
from tidegate.frozen import frozen
from tidegate.lang.common.limits import MAX_CHARACTERS, require_short
from tidegate.lang.flow import FLOW_SUFFIX

SETTINGS_FILE = "tidegate.toml"
DESIGN_SUFFIX = ".tide"
_TEXT_SUFFIXES = (DESIGN_SUFFIX, ".sql", FLOW_SUFFIX)
_PROGRAM_SUFFIXES = (*_TEXT_SUFFIXES, ".py")

DRAFTS: ContextVar[Mapping[Path, str | None]] = ContextVar("drafts", default=MappingProxyType({}))
"""Texts that stand in for what is on the disk. None leaves a file out of its project."""


@frozen
class ProjectFiles:
    texts: tuple[Path, ...]
    """Its designs, its SQL and its flows."""
    python: tuple[Path, ...]
    settings: Path | None


def find_files(paths: Iterable[Path]) -> ProjectFiles:
    """Return the files that `paths` name or hold, each once."""
    mistakes = Mistakes()
    found: dict[Path, Path] = {}
    for path in paths:
        with mistakes.gathered():
            for file in _files_at(path):
                found.setdefault(file.resolve(), file)
    mistakes.raise_any()
    designs, sql, flows, python, settings = (
        tuple(file for file in found.values() if file.name.lower().endswith(suffix))
        for suffix in (*_PROGRAM_SUFFIXES, ".toml")
    )
    if len(settings) > 1:
        raise mistake(
            "several-projects",
            f"there are two files of settings, {settings[0]} and {settings[1]}",
            hint="run one project at a time",
        )
    return ProjectFiles(designs + sql + flows, python, next(iter(settings), None))


def settings_in(folder: Path) -> Path | None:
    path = folder / SETTINGS_FILE
    return path if DRAFTS.get().get(path, path.is_file() or None) is not None else None


def is_project(folder: Path) -> bool:
    names = (file.name.lower() for file in folder.glob("*"))
    return any(name == SETTINGS_FILE or name.endswith(_TEXT_SUFFIXES) for name in names)


def read_source(path: Path) -> Source:
    if (draft := DRAFTS.get().get(path)) is not None:
        return Source(str(path), draft)
    try:
        with admitted(path).open(encoding="utf-8-sig") as file:
            source = Source(str(path), file.read(MAX_CHARACTERS + 1))
    except OSError as error:
        raise mistake("unreadable-file", f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise mistake(
            "unreadable-file", f"{path} is not UTF-8 text", hint="save it as UTF-8"
        ) from None
    require_short(source)
    return source


def offset_of(source: Source, line: int, column: int = 1) -> int:
    return sum(len(before) + 1 for before in source.text.split("\n")[: line - 1]) + column - 1


def _files_at(path: Path) -> list[Path]:
    if not os.path.exists(path):  # noqa: PTH110 (Path.exists raises for a name that is too long)
        raise mistake("no-such-file", f"there is no file or folder {path}", hint=_nearby(path))
    if path.is_dir():
        folder, files = path, [file for file in _with_drafts(path) if _is_program(file.name)]
        if not files and not settings_in(path):
            raise mistake(
                "empty-project",
                f"{path} holds no program",
                hint="a project is a folder of .tide, .sql, .flow.json and .py files, "
                f"and its {SETTINGS_FILE}",
            )
    elif _is_program(path.name) or path.name == SETTINGS_FILE:
        folder, files = path.parent, [path]
    else:
        raise mistake(
            "not-a-program",
            f"{path} is not a .tide, .sql, .flow.json or .py file",
            hint=f"to look at data, use `tidegate preview {path}`",
        )
    settings = settings_in(folder)
    return [*files, settings] if settings else files


def _with_drafts(root: Path) -> list[Path]:
    """A draft takes the place in the order that it will have when it is saved."""
    drafts = DRAFTS.get()
    files = (file for file in {*files_under(root), *drafts} if drafts.get(file, "") is not None)
    return sorted(files, key=lambda file: (file.parent.parts, file.name))


def _is_program(name: str) -> bool:
    return name.lower().endswith(_PROGRAM_SUFFIXES)


def _nearby(path: Path) -> str | None:
    if " " in str(path):
        return 'to run a query, use `tidegate sql "SELECT ..."`'
    return did_you_mean(str(path), map(str, path.parent.glob("*")))


def files_under(root: Path) -> Iterator[Path]:
    for folder, subfolders, names in os.walk(root):
        subfolders[:] = sorted(name for name in subfolders if _belongs(Path(folder, name)))
        for name in sorted(names):
            if not name.startswith("."):
                yield Path(folder, name)


def _belongs(folder: Path) -> bool:
    """Whether a subfolder is part of the project, and not a tool's or another project's."""
    return not (
        folder.name.startswith((".", "__"))
        or folder.name == "node_modules"
        or (folder / "pyvenv.cfg").exists()
        or settings_in(folder)
    )
