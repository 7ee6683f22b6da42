"""The dataclasses, enums and proxies that a design calls for, each made once."""

from collections.abc import Collection, Iterable

from tidegate.catalog.components import Grouping, Origin
from tidegate.catalog.design import Design
from tidegate.catalog.design_types import DesignType, Enumeration, ListOf, Member, Structure
from tidegate.catalog.devices import ID, TIME
from tidegate.framework.interface import Order, Remote, Rows, Taken
from tidegate.framework.names import Names, pascal, prose, snake, upper
from tidegate.framework.shapes import Choice, Many, Record, Shape, Slot, optional
from tidegate.plan.behaviour import VALUE
from tidegate.plan.types import STRING, TIMESTAMP, ArrayType, StructType


class Classes:
    def __init__(self, design: Design) -> None:
        self._design = design
        self.names = Names.of_classes()
        self.choices: dict[str, Choice] = {}
        self.records: dict[object, Record] = {}
        self.remotes: dict[object, Remote] = {}
        # What the user named comes first, so that no made-up name can take its place.
        self._declared = {name: self.names.take(pascal(name)) for name in sorted(design.types)}
        for name in self._declared:
            self.shape(design.types[name], name)

    def shape(self, type_: DesignType, owner: str) -> Shape:
        """`owner` names a structure that has no name of its own."""
        match type_:
            case Enumeration(name, values):
                members = Names.of_values("I", "O")
                spelt = tuple((members.take(upper(value)), value) for value in values)
                return self.choices.setdefault(name, Choice(self._declared[name], spelt))
            case Structure(name, members) if self._design.types.get(name) == type_:
                slots = self._slots(members, Names.of_values())
                about = f"The structure {prose(name)}."
                return self.records.setdefault(name, Record(self._declared[name], slots, about))
            case Structure(name, members):
                return self._row(name, members)
            case StructType(fields):
                return self._row(owner, (Member(field.name, field.type) for field in fields))
            case ListOf(element) | ArrayType(element):
                return Many(self.shape(element, owner))
        return type_

    def key(self, grouping: Grouping, owner: str) -> Shape:
        if len(grouping.names) < 2:
            return self.shape(grouping.type, owner)
        assert isinstance(grouping.type, Structure)
        slots = self._slots(grouping.type.members, Names.of_values())
        return self.record(pascal(owner, "Key"), slots, f"What {prose(owner)} groups by.")

    def record(self, name: str, slots: Iterable[Slot], about: str) -> Record:
        key = (name, tuple(slots))
        if key not in self.records:
            self.records[key] = Record(self.names.take(name), key[1], about)
        return self.records[key]

    def rows(self, origin: Origin, taken: Taken) -> Rows:
        """Return how readings of an origin, or its publications, reach Python."""
        name, source = origin.name, origin.source
        if source is None and not origin.indexes:
            return Rows(self.shape(origin.type, name), False, taken)
        value = Slot(VALUE, VALUE, self.shape(origin.type, source or name))
        if source is None:
            slots = (*self._slots(origin.indexes, Names.of_values(VALUE)), value)
            about = f"What {prose(name)} publishes for one index."
            return Rows(self.record(pascal(name, "Publication"), slots, about), True, taken)
        scope = Names.of_values("time", ID, VALUE)
        attributes = map(optional, self._slots(self._design.devices[name].attributes, scope))
        described = (*attributes, *self._slots(origin.indexes, scope))
        slots = (Slot("time", TIME, TIMESTAMP), Slot(ID, ID, STRING), *described, value)
        about = f"A reading of {prose(source)} from one {prose(name)}."
        return Rows(self.record(pascal(source, "From", name), slots, about), True, taken)

    def remote(self, name: str, actions: Collection[str]) -> Remote:
        device = self._design.devices[name]
        methods = tuple(method for method in device.methods if method.action in actions)
        if (name, methods) not in self.remotes:
            scope = Names.of_values(ID, "where")
            attributes = (Slot(ID, ID, STRING), *self._slots(device.attributes, scope))
            orders = tuple(
                Order(
                    scope.take(snake(m.name)), m.name, self._slots(m.parameters, Names.of_values())
                )
                for m in methods
            )
            one = self.names.take(pascal(name, *sorted(actions) * (methods != device.methods)))
            selection, commands = map(self.names.take, (f"{one}Selection", f"_{one}Commands"))
            self.remotes[name, methods] = Remote(name, one, selection, commands, attributes, orders)
        return self.remotes[name, methods]

    def _row(self, owner: str, columns: Iterable[Member]) -> Record:
        slots = map(optional, self._slots(columns, Names.of_values()))
        return self.record(pascal(owner, "Row"), slots, f"The columns of {prose(owner)}.")

    def _slots(self, members: Iterable[Member], scope: Names) -> tuple[Slot, ...]:
        return tuple(
            Slot(scope.take(snake(member.name)), member.name, self.shape(member.type, member.name))
            for member in members
        )
