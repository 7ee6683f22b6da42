"""Where the text of a user's class keeps things: on its instance, or out of reach of a save."""

import ast
import re
import sys
from collections.abc import Iterator, MutableMapping, MutableSequence, MutableSet

from tidegate.framework.users_class import Definition, Function, nodes_in

_CONTAINERS = (MutableMapping, MutableSequence, MutableSet)
_CHANGES = re.compile(
    r"(append|extend|pop)(left)?|add|clear|discard|insert|remove|setdefault|update"
)


def hinted(definition: Definition) -> Iterator[tuple[str, ast.AnnAssign]]:
    for statement in definition.node.body:
        if isinstance(statement, ast.AnnAssign) and isinstance(statement.target, ast.Name):
            yield _mangled(statement.target.id, definition), statement
    for node in _in_methods(definition):
        match node:
            case ast.AnnAssign(target=ast.Attribute(value=ast.Name(id="self"), attr=name)):
                yield _mangled(name, definition), node


def changed(definition: Definition) -> Iterator[tuple[str, ast.expr]]:
    """Give the attributes that methods set, and the class's own collections that they change."""
    for node in _in_methods(definition):
        match node:
            case ast.Attribute(value=ast.Name(id="self"), attr=name, ctx=ast.Store()):
                yield _mangled(name, definition), node
        match _container_changed_by(node):
            case ast.Attribute(value=ast.Name(id="self"), attr=name) as container:
                name = _mangled(name, definition)
                if isinstance(getattr(definition.kind, name, None), _CONTAINERS):
                    yield name, container


def changed_outside(definition: Definition) -> Iterator[tuple[str, ast.stmt | ast.expr]]:
    """Give the variables of the module and of the class itself that methods change."""
    variables = vars(sys.modules[definition.kind.__module__])
    owners = ("cls", "type(self)", "self.__class__", definition.node.name)
    for method in definition.methods:
        own = _locals_of(method)
        for node in nodes_in(method):
            if isinstance(node, ast.Global):
                yield node.names[0], node
            stored = isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)
            match node if stored else _container_changed_by(node):
                case ast.Attribute(value=owner) as target if ast.unparse(owner) in owners:
                    yield ast.unparse(target), target
                case ast.Name(id=name) as target if name not in own:
                    if isinstance(variables.get(name), _CONTAINERS):
                        yield name, target


def _container_changed_by(node: ast.AST) -> ast.expr | None:
    match node:
        case ast.Subscript(value=container, ctx=ast.Store() | ast.Del()):
            pass
        case ast.Call(func=ast.Attribute(value=container, attr=name)) if _CHANGES.fullmatch(name):
            pass
        case _:
            return None
    while isinstance(container, ast.Subscript):
        container = container.value
    return container


def _locals_of(method: Function) -> set[str]:
    nodes = nodes_in(method)
    stored = (n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store))
    return {*stored, *(node.arg for node in nodes if isinstance(node, ast.arg))}


def _in_methods(definition: Definition) -> Iterator[ast.AST]:
    return (node for method in definition.methods for node in nodes_in(method))


def _mangled(name: str, definition: Definition) -> str:
    private = name.startswith("__") and not name.endswith("__")
    return f"_{definition.node.name.lstrip('_')}{name}" if private else name
