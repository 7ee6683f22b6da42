"""A user's class for a component, with the text that it came from."""

import ast
import sys
from collections.abc import Iterator
from functools import cached_property, lru_cache
from types import ModuleType

from tidegate.diagnostics import Source, Span
from tidegate.framework.bases import Component
from tidegate.framework.failures import is_users, line_in, source_of
from tidegate.framework.interface import Base
from tidegate.frozen import frozen
from tidegate.plan.behaviour import Behaviour

Function = ast.FunctionDef | ast.AsyncFunctionDef


@frozen
class Definition:
    """One `class` statement."""

    kind: type
    source: Source
    node: ast.ClassDef

    @property
    def methods(self) -> Iterator[Function]:
        return (each for each in self.node.body if isinstance(each, Function))

    def place(self, node: ast.stmt | ast.expr | ast.arg) -> Span:
        """Return where a node stands, or for one of several lines its first."""
        line = line_in(self.source, node.lineno)
        if node.end_lineno != node.lineno:
            return line
        start = line.start - line.column + 1
        encoded = self.source.text[start : line.end].encode()  # Python counts columns in bytes.
        before, through = (encoded[:end].decode() for end in (node.col_offset, node.end_col_offset))
        return Span(self.source, start + len(before), start + len(through))


@frozen
class UsersClass:
    """An `Implementation`."""

    kind: type[Component]
    base: Base
    generated: ModuleType
    identity: str

    def start(self, zone: str) -> Behaviour:
        from tidegate.framework.behaviour import PythonBehaviour

        return PythonBehaviour(self, zone)

    @cached_property
    def definitions(self) -> list[Definition]:
        """Its own, and then those of its parents that the user wrote."""
        return list(filter(None, map(definition_of, self.kind.__mro__)))

    def method(self, name: str) -> tuple[Definition, Function] | None:
        for definition in self.definitions:
            if named := [each for each in definition.methods if each.name == name]:
                return definition, named[-1]
        return None

    def place(self, method: str | None = None) -> Span:
        """Return the first line of a method, or else of the class."""
        own = self.definitions[0]
        definition, node = self.method(method or "") or (own, own.node)
        return line_in(definition.source, node.lineno)


def definition_of(kind: type) -> Definition | None:
    file = getattr(sys.modules.get(kind.__module__), "__file__", None)
    if not file or not is_users(file):
        return None
    source = source_of(file)
    named = [node for node in _classes_in(source.text) if node.name == kind.__name__]
    return Definition(kind, source, named[-1]) if named else None


def statements_in(tree: ast.AST) -> list[ast.AST]:
    """Like `ast.walk`, without the expressions, which are most of a tree."""
    nodes = [tree]
    for node in nodes:
        nodes += (each for each in ast.iter_child_nodes(node) if not isinstance(each, ast.expr))
    return nodes


@lru_cache(maxsize=256)
def nodes_in(tree: ast.AST) -> list[ast.AST]:
    """Like `ast.walk`, for a part of a class that each of several checks goes through."""
    return list(ast.walk(tree))


@lru_cache(maxsize=16)
def _classes_in(text: str) -> list[ast.ClassDef]:
    return [node for node in statements_in(ast.parse(text)) if isinstance(node, ast.ClassDef)]
