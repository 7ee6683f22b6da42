"""Finding the user's classes for the contexts and controllers of a design."""

import ast
import inspect
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from hashlib import blake2b
from pathlib import Path
from types import ModuleType

from tidegate.catalog.components import Component
from tidegate.catalog.design import Design
from tidegate.diagnostics import Mistakes, ProgramError, mistake
from tidegate.framework.contracts import ABSTRACT, interface_of
from tidegate.framework.failures import line_in
from tidegate.framework.fitting import require_fit
from tidegate.framework.interface import Base, Interface
from tidegate.framework.names import pascal
from tidegate.framework.stamp import GENERATE_AGAIN, MODULE, is_generated, stamp
from tidegate.framework.users_class import UsersClass, definition_of, statements_in
from tidegate.plan.behaviour import Implementation
from tidegate.project.python.digest import source_digest
from tidegate.project.python.files import PythonFiles


def implementations(design: Design, files: PythonFiles) -> Mapping[str, Implementation]:
    """Return the classes that there are, by component, or raise all that is wrong with them."""
    if not (design.components and files.paths):
        return {}
    interface, path = interface_of(design), generated_module(files)
    extending = subclasses(interface, files)
    _require_one_language(design, extending)
    if path and not files.source(path).text.startswith(stamp(interface.digest)):
        raise _stale(files, path, "the design has changed since this module was generated")
    mistakes, modules = Mistakes(), []
    for file in dict.fromkeys(file for file, _ in extending):
        with mistakes.gathered():
            modules.append(files.module(file))
    found = {}
    if path and modules:
        generated = files.module(path)
        if not vars(generated).keys() >= set(interface.names):
            raise _stale(files, path, "this module has been edited since it was generated")
        for name, base in interface.bases.items():
            with mistakes.gathered():
                if kind := _only_class(base, generated, modules):
                    identity = _identity(kind, base, design.components[name], files)
                    found[name] = UsersClass(kind, base, generated, identity)
                    require_fit(found[name])
    mistakes.raise_any()
    return found


def generated_module(files: PythonFiles) -> Path | None:
    usual = (root / f"{MODULE}.py" for root in files.roots)
    paths = {path.resolve(): path for path in (*filter(Path.is_file, usual), *files.paths)}
    found = [path for path in paths.values() if is_generated(files.source(path).text)]
    if len(found) > 1:
        message = f"the project has two generated modules, {found[0]} and {found[1]}"
        raise mistake("stale-module", message, hint="delete the one that your files do not import")
    return next(iter(found), None)


def subclasses(interface: Interface, files: PythonFiles) -> list[tuple[Path, str]]:
    """Return each file that extends a generated class, with that class's name. Nothing is run."""
    module = (generated_module(files) or Path(MODULE)).stem
    texts = {path: files.source(path).text for path in files.paths if not _is_test(path, files)}
    roots = {base.name: base.name for base in interface.bases.values()}
    found: dict[tuple[Path, str], None] = {}
    while True:
        before = len(roots)
        for path, text in texts.items():
            if is_generated(text) or not any(name in text for name in (ABSTRACT, *roots)):
                continue
            for name, parent in _extensions(files.tree(path), module, roots):
                root = roots.get(parent, parent)
                found[path, root] = None
                roots.setdefault(name, root)
        if len(roots) == before:
            return list(found)


def _extensions(tree: ast.Module, module: str, known: Collection[str]) -> Iterator[tuple[str, str]]:
    """Give the classes that extend a known one, or one that an earlier design had."""
    statements = statements_in(tree)
    imports = [node for node in statements if isinstance(node, ast.ImportFrom)]
    origins = {a.asname or a.name: (a.name, node.module) for node in imports for a in node.names}
    for node in (each for each in statements if isinstance(each, ast.ClassDef)):
        for base in node.bases:
            owner, _, name = ast.unparse(base).rpartition(".")
            name, home = (name, owner) if owner else origins.get(name, (name, None))
            if name in known or (home == module and name.startswith(ABSTRACT)):
                yield node.name, name


def _is_test(path: Path, files: PythonFiles) -> bool:
    within = (path.relative_to(root) for root in files.roots if path.is_relative_to(root))
    folders = next(within, Path()).parts[:-1]
    named = path.stem.startswith("test_") or path.stem.endswith("_test") or path.stem == "conftest"
    return named or not {"test", "tests"}.isdisjoint(folders)


def _require_one_language(design: Design, extending: Collection[tuple[Path, str]]) -> None:
    in_sql = {pascal(ABSTRACT, name): name for name in design.in_sql}
    for file, parent in extending:
        if name := in_sql.get(parent):
            message = f"`{name}` is implemented both by a SQL stream and by a class in {file}"
            raise mistake(
                "two-classes", message, design.components[name].span, "remove one of them"
            )


def _only_class(base: Base, generated: ModuleType, modules: list[ModuleType]) -> type | None:
    abstract = getattr(generated, base.name)
    defined = (
        value
        for module in modules
        for value in vars(module).values()
        if isinstance(value, type) and value.__module__ == module.__name__
    )
    kinds = [kind for kind in dict.fromkeys(defined) if abstract in kind.__mro__]
    parents = {
        parent for kind in kinds for parent in kind.__mro__[1:] if inspect.isabstract(parent)
    }
    definitions = [each for kind in kinds if kind not in parents and (each := definition_of(kind))]
    if len(definitions) > 1:
        first, second = (line_in(each.source, each.node.lineno) for each in definitions[:2])
        message = f"`{base.component}` has two classes; the other is at {first}"
        raise mistake("two-classes", message, second, "remove one of them")
    return definitions[0].kind if definitions else None


def _identity(kind: type, base: Base, component: Component, files: PythonFiles) -> str:
    source = source_digest(files, Path(inspect.getfile(kind)), kind.__name__)
    contracts = [
        (
            replace(each, grouping=None),
            each.grouping and (each.grouping.key.id, each.grouping.devices),
        )
        for each in component.contracts
    ]
    return blake2b(repr((source, base, contracts)).encode(), digest_size=12).hexdigest()


def _stale(files: PythonFiles, path: Path, message: str) -> ProgramError:
    return mistake(
        "stale-module", message, line_in(files.source(path), 1), f"{GENERATE_AGAIN} again"
    )
