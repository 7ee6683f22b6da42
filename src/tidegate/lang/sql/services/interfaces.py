"""What binding patterns can call: the methods of interfaces, and devices."""

from collections.abc import Iterable, Mapping

from tidegate.catalog.design_types import column_type, schema_of
from tidegate.catalog.devices import Device
from tidegate.diagnostics import Mistakes, did_you_mean, mistake
from tidegate.lang.common.gathering import already_reported, both, each
from tidegate.lang.common.ordering import by_name, defined_twice
from tidegate.lang.common.syntax import TypeName, Word
from tidegate.lang.common.type_names import resolve_type
from tidegate.lang.sql.repeats import require_distinct
from tidegate.lang.sql.services.extension import Offer
from tidegate.lang.sql.services.syntax import CreateInterface, MethodDefinition, TypedNames
from tidegate.plan.names import spelling
from tidegate.plan.nodes.services import Signature
from tidegate.plan.types import BOOLEAN, STRING, DataType, Schema

_REFERENCES = ("SERVICE", "SERVICE_REFERENCE")
_REQUESTED = Schema.of([("requested", BOOLEAN)])


def is_reference(written: TypeName | None) -> bool:
    return written is not None and written.name.upper() in _REFERENCES


def is_byte(written: TypeName | None) -> bool:
    return written is not None and written.name.upper() == "BYTE"


def type_of(written: TypeName) -> DataType:
    return STRING if is_reference(written) else resolve_type(written)


def source_of(device: Device, name: str) -> Signature:
    """A source is a method that takes its indexes."""
    source = next(each for each in device.sources if each.name == name)
    value = Schema.of([(name, column_type(source.type))])
    return Signature(device.name, name, schema_of(source.indexes), value)


class Interfaces:
    def __init__(
        self,
        statements: Iterable[CreateInterface],
        devices: Mapping[str, Device],
        unreadable: Iterable[str],
        mistakes: Mistakes,
    ) -> None:
        self._unreadable = set(unreadable)
        self._offers: dict[str, dict[str, Offer | None]] = {
            name: dict(_of_device(device)) for name, device in devices.items()
        }
        spans = {name.casefold(): device.span for name, device in devices.items()}
        for key, interface in by_name(statements, mistakes).items():
            if span := spans.get(key):
                mistakes.add(defined_twice(interface.name, Word(span, key)))
            offers = self._offers[interface.name.text] = {}
            for method in by_name(interface.methods, mistakes).values():
                offers[method.name.text] = None
                with mistakes.gathered(method.span):
                    offers[method.name.text] = _of_method(interface.name.text, method)

    def offer(self, interface: Word, method: Word) -> Offer:
        if (known := spelling(interface.text, self._offers)) is None:
            if interface.key in self._unreadable:
                raise already_reported()
            declare = f"declare it with CREATE SERVICE INTERFACE {interface.text} {{ ... }}"
            hint = did_you_mean(interface.text, self._offers) or declare
            message = f"there is no interface or device `{interface.text}`"
            raise mistake("unknown-interface", message, interface.span, hint)
        offers = self._offers[known]
        if (name := spelling(method.text, offers)) is None:
            hint = did_you_mean(method.text, offers) or f"it has {', '.join(offers) or 'none'}"
            message = f"`{interface.text}` has no method `{method.text}`"
            raise mistake("unknown-method", message, method.span, hint)
        if (offer := offers[name]) is None:
            raise already_reported()
        return offer


def _of_device(device: Device) -> Iterable[tuple[str, Offer]]:
    for source in device.sources:
        yield source.name, Offer(source_of(device, source.name))
    for method in device.methods:
        signature = Signature(device.name, method.name, schema_of(method.parameters), _REQUESTED)
        yield method.name, Offer(signature, is_action=True)


def _of_method(interface: str, method: MethodDefinition) -> Offer:
    if not method.outputs:
        message = f"`{method.name.text}` has no output, and a method is called only for one"
        hint = "an interface's methods are reads; for an effect, give a device an action"
        raise mistake("no-output", message, method.span, hint)
    parameters, outputs = both(lambda: _schema(method.parameters), lambda: _schema(method.outputs))
    bytes_ = frozenset(name.text for name, type_ in method.parameters if is_byte(type_))
    return Offer(Signature(interface, method.name.text, parameters, outputs), bytes_)


def _schema(members: TypedNames) -> Schema:
    require_distinct((name for name, _ in members), "values")
    return Schema.of(each(lambda member: (member[0].text, type_of(member[1])), members))
