"""The services of a whole program, beside its other statements."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from tidegate.catalog.devices import Device
from tidegate.lang.common.syntax import Syntax, Unreadable, only
from tidegate.lang.sql.context import Context
from tidegate.lang.sql.definitions import Derivation
from tidegate.lang.sql.services.declarations import ExtensionBinder, is_extended
from tidegate.lang.sql.services.interfaces import Interfaces
from tidegate.lang.sql.services.syntax import CreateInterface
from tidegate.lang.sql.syntax import CreateInput, View


def define_extensions(
    program: Sequence[Syntax],
    inputs: Iterable[CreateInput],
    derivations: dict[str, Derivation],
    devices: Mapping[str, Device],
    context: Context,
) -> dict[str, tuple[str, ...]]:
    """Return the interfaces that each extended relation calls. A view's come when it is bound."""
    unreadable = (name.casefold() for each in only(Unreadable, program) for name in each.names)
    interfaces = Interfaces(only(CreateInterface, program), devices, unreadable, context.mistakes)
    called = {}

    def extend(statement: CreateInput, bind_rows: Callable[[], None] | None = None) -> None:
        if bind_rows:
            bind_rows()
        rows = context.stream(statement.name).node
        binder = ExtensionBinder(statement, rows.schema if rows else None, interfaces)
        context.extensions[statement.name.key] = extension = binder.bind(context.mistakes)
        reads = (each.offer for each in extension.patterns if not each.offer.is_action)
        called[statement.name.text] = tuple(dict.fromkeys(o.signature.interface for o in reads))

    for statement in filter(is_extended, inputs):
        extend(statement)
    for view in only(View, program):
        if view.extension and (own := derivations.get(view.name.key)):
            derivations[view.name.key] = replace(
                own, bind=partial(extend, view.extension, own.bind)
            )
    return called


def explain_lost_columns(context: Context) -> None:
    """Say where a column went that is unknown because it is virtual further up."""
    owners = {
        name.casefold(): each.relation
        for each in context.extensions.values()
        for name in each.virtual
    }
    found = context.mistakes.diagnostics
    for place, each in enumerate(found):
        name = each.span.text.strip('"`') if each.span and each.code == "unknown-column" else ""
        if owner := owners.get(name.casefold()):
            hint = (
                f"`{owner}.{name}` is virtual, so `*` and a flow's `stream` node leave it out: "
                f"read a query that names it, such as SELECT *, {name} FROM {owner}"
            )
            found[place] = replace(each, hint=hint)
    context.mistakes.diagnostics = found
