"""The generated module of a design, and a starter for the classes that the user is to write."""

import re
from collections.abc import Iterator, Sequence

from tidegate.export import python_text as text
from tidegate.export.python_text import INDENT, Lines
from tidegate.framework.interface import Base, Interface, Order, Remote
from tidegate.framework.names import Names, pascal, prose
from tidegate.framework.shapes import Choice, Record, Slot, annotation, optional
from tidegate.framework.stamp import stamp


def framework_module(interface: Interface) -> str:
    definitions = [
        *map(_enum, interface.choices),
        *map(_dataclass, interface.records),
        *(lines for remote in interface.remotes for lines in _proxies(remote)),
        *map(_abstract_class, interface.bases.values()),
    ]
    about = '"""The types of the design, and a class to extend for each component."""'
    opening = [
        [stamp(interface.digest) + about],
        ["from __future__ import annotations"],
        text.standard_imports(definitions),
        ["from tidegate import framework"] if interface.bases else [],
    ]
    return text.module(opening, definitions)


def starter(interface: Interface, bases: Sequence[Base], module: str) -> str:
    scope = Names.of_classes()
    for name in interface.names:
        scope.take(name)
    definitions = [_unfinished(base, scope.take(pascal(base.component))) for base in bases]
    used = set(re.findall(r"\w+", text.code_of(definitions)))
    names = sorted(used.intersection(interface.names), key=_import_order)
    imported = f"from {module} import "
    opening = [
        ['"""Your contexts and controllers. `tidegate generate` never touches this file."""'],
        text.standard_imports(definitions),
        ["from tidegate.framework import override"] if "override" in used else [],
        [line]
        if len(line := imported + ", ".join(names)) <= text.WIDTH
        else [f"{imported}(", *(f"{INDENT}{name}," for name in names), ")"],
    ]
    return text.module(opening, definitions)


def _import_order(name: str) -> tuple[bool, str]:
    return not (name.isupper() and len(name) > 1), name.lower()


def _enum(choice: Choice) -> Lines:
    members = [f"{INDENT}{name} = {text.literal(value)}" for name, value in choice.members]
    about = "An enumeration. Its values are spelt as in the design."
    return text.class_([f"class {choice.name}(StrEnum):"], about, [members])


def _dataclass(record: Record) -> Lines:
    heading = ["@dataclass(frozen=True, slots=True)", f"class {record.name}:"]
    return text.class_(heading, record.about, [_fields(record.slots)])


def _proxies(remote: Remote) -> Iterator[Lines]:
    device, (identity, *attributes) = prose(remote.device), remote.attributes
    yield text.class_(
        text.listed(f"class {remote.commands}(", ["framework.Proxy"], "):", 0),
        f"What a {device} may be told.",
        map(_command, remote.orders),
    )
    yield text.class_(
        text.listed(f"class {remote.one}(", [remote.commands], "):", 0),
        f"One {device}.",
        [_fields([identity, *map(optional, attributes)])],
    )
    selectors = [f"{_hinted(slot)} = framework.ANY" for slot in remote.attributes]
    where = [
        *text.listed("def where(", ["self", "*", *selectors], ") -> Self:", 1),
        *text.docstring("Select those that have all of these values.", 2),
        *text.listed("return self._where(", [slot.name for slot in remote.attributes], ")", 2),
    ]
    parents = [remote.commands, f"framework.Selection[{remote.one}]"]
    yield text.class_(
        text.listed(f"class {remote.selection}(", parents, "):", 0),
        f"Any number of {device}, to narrow, loop over or command together.",
        [where],
    )


def _command(order: Order) -> Lines:
    arguments = [text.literal(order.method), *(slot.name for slot in order.parameters)]
    parameters = ["self", *map(_hinted, order.parameters)]
    return [
        *text.listed(f"def {order.name}(", parameters, ") -> None:", 1),
        *text.listed("self._send(", arguments, ")", 2),
    ]


def _abstract_class(base: Base) -> Lines:
    heading = text.listed(f"class {base.name}(", ["framework.Component"], "):", 0)
    methods = (text.method(each, "abstractmethod", []) for each in base.signatures)
    return text.class_(heading, base.about, methods)


def _unfinished(base: Base, name: str) -> Lines:
    heading = ["@final", *text.listed(f"class {name}(", [base.name], "):", 0)]
    body = [f"{INDENT * 2}raise NotImplementedError"]
    methods = (text.method(each, "override", body) for each in base.signatures)
    return text.class_(heading, base.about, methods)


def _fields(slots: Sequence[Slot]) -> Lines:
    return [INDENT + _hinted(slot) for slot in slots]


def _hinted(slot: Slot) -> str:
    return f"{slot.name}: {annotation(slot.shape)}"
