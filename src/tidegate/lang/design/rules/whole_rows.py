"""An action that is handed the whole row on which its rule fired, as a flow's outputs are."""

from dataclasses import replace

from tidegate.catalog.design_types import Member
from tidegate.catalog.devices import Device, Method
from tidegate.frozen import record
from tidegate.lang.common.binder import ExpressionBinder
from tidegate.lang.common.gathering import already_reported
from tidegate.lang.common.syntax import Named, Star, Syntax, only
from tidegate.lang.design.context import DesignContext, Reading
from tidegate.lang.design.syntax import Execute
from tidegate.plan.expressions import Expression
from tidegate.plan.nodes.rules import Members


@record
class WholeRow(Syntax):
    """The only argument of such an action. `more` come before the columns."""

    more: tuple[Named, ...]


def hand_over_rows(definition: Syntax) -> Syntax:
    """Take each `execute Device.method(name => value, *)` for one."""
    for line in only(Execute, definition.walk()):
        if only(Star, line.arguments):
            line.arguments = (WholeRow(line.span, only(Named, line.arguments)),)
    return definition


def bind_whole_row(
    row: WholeRow,
    device: Device,
    method: Method,
    reading: Reading | None,
    binder: ExpressionBinder,
    context: DesignContext,
) -> tuple[Method, Members]:
    """Give the method the parameters that this row needs, and return it with its arguments."""
    if reading is None:
        raise already_reported()
    columns: dict[str, tuple[str, Expression]] = {}
    for entry in reading.scope.visible():
        if entry.value:
            columns.setdefault(entry.name.casefold(), (entry.name, entry.value))
    more = ((x.name.text, binder.bind(x.value)) for x in row.more if x.name.key not in columns)
    arguments = (*more, *columns.values())
    parameters = tuple(Member(name, value.type) for name, value in arguments)
    method = replace(method, parameters=parameters, takes_row=True)
    known = context.devices[device.name]
    methods = tuple(method if each.name == method.name else each for each in known.methods)
    context.devices[device.name] = replace(known, methods=methods)
    return method, arguments
