"""From a design to its interface: a method for each contract."""

from collections import Counter
from operator import attrgetter

from tidegate.catalog.components import Component, Contract, Origin
from tidegate.catalog.design import Design
from tidegate.diagnostics import Mistakes, mistake
from tidegate.framework.classes import Classes
from tidegate.framework.interface import Base, Handler, Interface, Pairs, Phase, Rows, Signature
from tidegate.framework.names import Names, pascal, prose, snake
from tidegate.framework.shapes import Many, Shape, Slot, annotation, is_frozen
from tidegate.plan.behaviour import VALUE, sampled_field
from tidegate.plan.types import STRING

ABSTRACT = "Abstract"

_RESULTS = {
    "always": "The result is published.",
    "maybe": "A result other than None is published.",
    "no": "",
}


def interface_of(design: Design) -> Interface:
    """Neither the order of declarations nor any length of time has a bearing on it."""
    classes, mistakes, bases = Classes(design), Mistakes(), {}
    for name in sorted(design.components.keys() - design.in_sql):
        with mistakes.gathered():
            bases[name] = _Component(design.components[name], classes).base()
    mistakes.raise_any()
    by_name = attrgetter("name")
    return Interface(
        tuple(sorted(classes.choices.values(), key=by_name)),
        tuple(sorted(classes.records.values(), key=by_name)),
        tuple(classes.remotes.values()),
        bases,
    )


class _Component:
    def __init__(self, component: Component, classes: Classes) -> None:
        self._component, self._classes = component, classes
        self._methods = Names.of_values()
        self._alike = Counter(map(_subject, component.contracts))
        self._phased = sum(bool(each.map_value or each.reduced) for each in component.contracts)

    def base(self) -> Base:
        name, kind = self._component.name, "context" if self._component.type else "controller"
        return Base(
            name,
            self._classes.names.take(pascal(ABSTRACT, name)),
            f"The {kind} {prose(name)}.",
            tuple(map(self._handler, self._component.contracts)),
        )

    def _handler(self, contract: Contract) -> Handler:
        origin, subject = contract.origin, _subject(contract)
        if origin and origin.source and self._alike[subject] > 1:
            subject += f"_from_{snake(origin.name)}"
        given: Rows | Pairs | None = None
        map_ = reduce = None
        if origin and (contract.grouping or contract.map_value or contract.reduced):
            suffix = f"_{subject}" if self._phased > 1 else ""
            given = self._pairs(contract, origin)
            if map_ := self._map(contract, given, f"map{suffix}"):
                given = map_.gives
            if reduce := self._reduce(contract, given, f"reduce{suffix}"):
                given = reduce.gives
            _require_usable_key(given.key, contract)
        elif origin and contract.every:
            given = self._classes.rows(origin, "all")
        elif origin and contract.delivery == "periodic":
            given = self._latest(origin)
        elif origin:
            given = self._classes.rows(origin, "each")
        pulled = tuple(map(self._latest, contract.pulled))
        remotes = tuple(
            self._classes.remote(
                device, {c.action for c in contract.commands if c.device == device}
            )
            for device in dict.fromkeys(command.device for command in contract.commands)
        )
        parameters = [(_given_name(contract), given.annotation)] if given else []
        parameters += zip(map(_noun, contract.pulled), (p.annotation for p in pulled), strict=True)
        parameters += ((_plural(snake(remote.device)), remote.selection) for remote in remotes)
        scope, result = Names.of_values(), self._result(contract)
        signature = Signature(
            self._methods.take(f"on_{subject}"),
            tuple((scope.take(name), hint) for name, hint in parameters),
            result.annotation if result else "None",
            _about(contract),
        )
        return Handler(signature, given, pulled, remotes, result, map_, reduce)

    def _latest(self, origin: Origin) -> Rows:
        return self._classes.rows(origin, "all" if origin.source or origin.indexes else "last")

    def _result(self, contract: Contract) -> Rows | None:
        component = self._component
        if not component.type or (contract.origin and contract.publishing == "no"):
            return None
        own = Origin(component.name, None, component.type, component.indexes)
        if contract.publishing == "always" and not own.indexes:
            return self._classes.rows(own, "each")
        return self._latest(own)

    def _pairs(self, contract: Contract, origin: Origin) -> Pairs:
        shape, name = self._classes.shape, self._component.name
        value = shape(origin.type, origin.source or origin.name)
        if isinstance(value, Many) and not origin.source:
            value = value.element
        if contract.sampled:
            scope = Names.of_values()
            slots = [Slot(scope.take(_noun(origin)), VALUE, value)]
            for place, other in enumerate(contract.sampled):
                values = Many(shape(other.type, other.name))
                slots.append(Slot(scope.take(_noun(other)), sampled_field(place), values))
            about = "A reading, with the latest values of the other devices that have its key."
            value = self._classes.record(pascal(name, "Snapshot"), slots, about)
        return Pairs(
            self._classes.key(contract.grouping, name) if contract.grouping else STRING, value
        )

    def _map(self, contract: Contract, takes: Pairs, name: str) -> Phase | None:
        if not contract.map_value:
            return None
        key = self._classes.shape(contract.map_key, name) if contract.map_key else takes.key
        gives = Pairs(key, self._classes.shape(contract.map_value, name))
        signature = Signature(
            self._methods.take(name),
            (("key", annotation(takes.key)), ("value", annotation(takes.value))),
            f"Iterable[tuple[{annotation(gives.key)}, {annotation(gives.value)}]]",
            "Yield any number of pairs of a key and a value.",
            static=True,
        )
        return Phase(signature, takes, gives)

    def _reduce(self, contract: Contract, takes: Pairs, name: str) -> Phase | None:
        if not contract.reduced:
            return None
        gives = Pairs(takes.key, self._classes.shape(contract.reduced, name), reduced=True)
        signature = Signature(
            self._methods.take(name),
            (("key", annotation(takes.key)), ("values", annotation(Many(takes.value)))),
            f"{annotation(gives.value)} | None",
            "Return one value for a key, or None to leave the key out.",
            static=True,
        )
        return Phase(signature, takes, gives)


def _subject(contract: Contract) -> str:
    if not contract.origin:
        return "required"
    return "periodic_" * (contract.delivery == "periodic") + _noun(contract.origin)


def _noun(origin: Origin) -> str:
    return snake(origin.source or origin.name)


def _plural(noun: str) -> str:
    return noun + ("es" if noun.endswith(("s", "x", "ch", "sh")) else "s")


def _given_name(contract: Contract) -> str:
    assert contract.origin
    if not (contract.grouping or contract.map_value or contract.reduced):
        return _noun(contract.origin)
    named = contract.grouping and not contract.map_key and " and ".join(contract.grouping.names)
    return f"{_noun(contract.origin)}_by_{snake(named or 'key')}"


def _about(contract: Contract) -> str:
    origin = contract.origin
    if not origin:
        return "When required: answer the component that gets this context."
    what = prose(f"{origin.source} from {origin.name}" if origin.source else origin.name)
    gathered = ", in batches" if contract.every else ""
    return f"When {contract.delivery} {what}{gathered}. {_RESULTS[contract.publishing]}".strip()


def _require_usable_key(key: Shape, contract: Contract) -> None:
    if not is_frozen(key):
        message = f"`{annotation(key)}` cannot be a key, since it holds an array"
        hint = "use a single value, or a structure of single values"
        raise mistake("bad-key", message, contract.span, hint)
