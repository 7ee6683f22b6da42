"""The copy of a project that an application carries for Tidegate."""

import os
from collections.abc import Iterator
from pathlib import Path

from tidegate.connectors.files.paths import local_path
from tidegate.connectors.registry import scheme_of
from tidegate.diagnostics import Mistakes, Span, mistake
from tidegate.export.addresses import Addresses
from tidegate.export.exporting import is_export
from tidegate.frozen import frozen
from tidegate.project.files import SETTINGS_FILE, read_source
from tidegate.project.program import STANDARD_STREAM, Program
from tidegate.project.project import Project

APPLICATION = "app.py"
FOLDER = ".project"
"""Hidden, so that an export inside its own project does not become a part of it."""


@frozen
class Carried:
    files: dict[str, str]
    paths: list[str]
    """Those to load."""
    inputs: list[tuple[str, str]]
    outputs: list[tuple[str | None, str]]


def carried(project: Project, program: Program, addresses: Addresses) -> Carried:
    if not project.files:
        raise mistake("no-form", "this program needs Tidegate, and has no files to give it")
    texts = {path.resolve(): read_source(path).text for path in _files_of(project)}
    mistakes = Mistakes()
    for span, url, base in sorted(_relative(program), key=lambda each: -each[0].written.start):
        if (path := Path(span.source.name).resolve()) in texts:
            with mistakes.gathered(span):
                texts[path] = _rooted(texts[path], span, project.secrets.hidden(url), base)
    mistakes.raise_any()
    root = Path(os.path.commonpath([path.parent for path in texts]))
    names = {path: (FOLDER / path.relative_to(root)).as_posix() for path in texts}
    files = {}
    for path, text in texts.items():
        files[names[path]] = text if path.suffix == ".py" else addresses.without_secrets(text)
        if path.name == SETTINGS_FILE:
            addresses.require_no_secret(files[names[path]])

    def flag(url: object) -> str:
        text = str(url)
        is_path = text != STANDARD_STREAM and scheme_of(text) == "file" and "${" not in text
        return addresses.path(text, Path()) if is_path else addresses.without_secrets(text)

    programs = (path for path in project.files if path not in project.models)
    given = [path.resolve() for path in programs if path.name != SETTINGS_FILE]
    has_packages = any(path.suffix == ".py" and path.parent != root for path in texts)
    return Carried(
        files,
        [FOLDER] if has_packages else [names[path] for path in given if path in names],
        [(name, flag(url)) for name, url in project.options.inputs],
        [(name, flag(url)) for name, url in project.options.outputs],
    )


def _files_of(project: Project) -> list[Path]:
    """Its Python may import a neighbour that was not named. An earlier export is no part of it."""
    beside = (each for path in project.python.paths for each in sorted(path.parent.glob("*.py")))
    return [
        p for p in (*project.files, *beside) if not (p.name == APPLICATION and is_export(p.parent))
    ]


def _relative(program: Program) -> Iterator[tuple[Span, str, Path]]:
    """Yield each path that a file gives relative to itself."""
    inputs = ((b.source.place("url"), b.source.settings, b.source.base) for b in program.bindings)
    outputs = ((each.span, each.settings, each.base) for each in program.destinations)
    actions = ((each.span, each.settings, each.base) for each in program.actions)
    seen = set()
    for span, settings, base in (*inputs, *outputs, *actions):
        if span and settings and settings.url != STANDARD_STREAM and span not in seen:
            seen.add(span)
            if (
                scheme_of(settings.url) == "file"
                and not Path(local_path(settings.url)).is_absolute()
            ):
                yield span, settings.url, base


def _rooted(text: str, span: Span, url: str, base: Path) -> str:
    start, root = text.find(url, span.written.start), f"{base.resolve()}/"
    if start < 0 or text[start - 1] not in "'\"" or any(mark in root for mark in "'\"\\"):
        message = "this path would not lead to its file from a copy of the project"
        raise mistake("no-form", message, hint="give the path from the root")
    return text[:start] + root + text[start:]
