"""Writing a design's Python into its project, with no change to any file of the user's."""

import os
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from itertools import count
from pathlib import Path

from tidegate.catalog.design import Design
from tidegate.diagnostics import ProgramError, io_errors, mistake
from tidegate.export.framework import framework_module, starter
from tidegate.framework.contracts import interface_of
from tidegate.framework.stamp import MODULE
from tidegate.frozen import frozen
from tidegate.project.options import Options
from tidegate.project.project import Project
from tidegate.project.python.files import PythonFiles
from tidegate.project.python.implementations import generated_module, subclasses

_STARTER = "components"


@frozen
class Generated:
    module: Path
    changed: bool
    starter: Path | None
    started: Sequence[str]
    """The components that the starter has a class for."""


def generate(paths: Sequence[Path], options: Options) -> Generated:
    design, files = _design(paths, options)
    interface = interface_of(design)
    if not (design.components or design.types):
        message = "the project has no context, controller, structure or enumeration"
        raise mistake("nothing-to-generate", message, hint="declare them in a .tide file")
    # One file of a project may be named, and the classes be in its neighbours.
    neighbours = (path for root in files.roots for path in sorted(root.glob("*.py")))
    files = PythonFiles(list(dict.fromkeys([*files.paths, *neighbours])), files.roots)
    module = generated_module(files) or _free(files.roots[0] / f"{MODULE}.py")
    extended = {name for _, name in subclasses(interface, files)}
    missing = [base for base in interface.bases.values() if base.name not in extended]
    text = framework_module(interface)
    changed = not module.exists() or files.source(module).text != text
    if changed:
        _write(module, text)
    if not missing:
        return Generated(module, changed, None, ())
    names = (f"{_STARTER}{n if n > 1 else ''}.py" for n in count(1))
    path = next(p for p in map(module.with_name, names) if not os.path.lexists(p))
    _write(path, starter(interface, missing, module.stem))
    return Generated(module, changed, path, [base.component for base in missing])


def _design(paths: Sequence[Path], options: Options) -> tuple[Design, PythonFiles]:
    """Run the user's files only if their functions are needed: they may import what is to come."""

    def loaded(python: bool) -> tuple[Design, PythonFiles]:
        with closing(Project.load(paths, options, python=python)) as project, project.discreet():
            return project.design(), project.python

    try:
        return loaded(python=False)
    except ProgramError as error:
        if not any(each.code == "unknown-function" for each in error.diagnostics):
            raise
    try:
        return loaded(python=True)
    except ProgramError as error:
        hint = "keep the functions that the design calls in a file that does not import that module"
        raise ProgramError(
            replace(each, hint=hint) if each.code == "not-generated" else each
            for each in error.diagnostics
        ) from None


def _free(path: Path) -> Path:
    if os.path.lexists(path):
        message = f"{path} is there already, and `tidegate generate` did not write it"
        raise mistake("not-generated", message, hint="rename it, and generate again")
    return path


def _write(path: Path, text: str) -> None:
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    with io_errors(f"write {path}"):
        try:
            partial.write_text(text, encoding="utf-8", newline="\n")
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
