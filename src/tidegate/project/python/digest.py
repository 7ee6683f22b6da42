"""A digest of the Python that a class depends on, whatever else its file holds."""

import ast
from collections.abc import Iterator, Sequence
from hashlib import blake2b
from pathlib import Path

from tidegate.framework.stamp import is_generated
from tidegate.framework.users_class import nodes_in, statements_in
from tidegate.project.python.files import PythonFiles


def source_digest(files: PythonFiles, path: Path, name: str) -> str:
    """Cover a class, what it names in its file, and the whole of any file that those import.

    Comments and layout do not count.
    """
    parts = [(path, _needed(files.tree(path).body, name))]
    seen, digest = {path.resolve()}, blake2b(digest_size=12)
    while parts:
        file, statements = parts.pop(0)
        for statement in statements:
            digest.update(f"{ast.unparse(statement)}\n".encode())
            for other in _imported(statement, file, files):
                if other not in seen and other.is_file():
                    seen.add(other)
                    if not is_generated(files.source(other).text):
                        parts.append((other, files.tree(other).body))
    return digest.hexdigest()


def _needed(body: Sequence[ast.stmt], name: str) -> list[ast.stmt]:
    """Leave out the definitions that nothing needed names. Any other statement may matter."""
    statements = [part for statement in body for part in _apart(statement)]
    defined = list(map(_defined, statements))
    names, kept = {name, None}, set[int]()
    while more := [n for n, each in enumerate(defined) if each in names and n not in kept]:
        kept.update(more)
        nodes = (node for n in more for node in nodes_in(statements[n]))
        names.update(node.id for node in nodes if isinstance(node, ast.Name))
    return [statements[n] for n in sorted(kept)]


def _apart(statement: ast.stmt) -> list[ast.stmt]:
    match statement:
        case ast.Import(names=names):
            return [ast.Import([alias]) for alias in names]
        case ast.ImportFrom(module=module, names=names, level=level):
            return [ast.ImportFrom(module, [alias], level) for alias in names]
        case ast.Expr(value=ast.Constant()):
            return []
    return [statement]


def _defined(statement: ast.stmt) -> str | None:
    match statement:
        case ast.ClassDef() | ast.FunctionDef():
            return statement.name
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
            return name
        case ast.Import(names=[alias]) | ast.ImportFrom(names=[alias]) if alias.name != "*":
            return alias.asname or alias.name.partition(".")[0]
    return None


def _imported(statement: ast.stmt, file: Path, files: PythonFiles) -> Iterator[Path]:
    for node in statements_in(statement):
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield from files.imported(file, alias.name)
        elif isinstance(node, ast.ImportFrom):
            for alias in node.names:
                dotted = ".".join(filter(None, [node.module, alias.name]))
                yield from files.imported(file, dotted, node.level)
