"""From the `when`s of a context or a controller to its checked contracts."""

from collections.abc import Sequence

from tidegate.catalog.components import Command, Contract, Grouping, Origin
from tidegate.catalog.design_types import DesignType
from tidegate.diagnostics import mistake
from tidegate.lang.common.choices import choices
from tidegate.lang.common.gathering import Attempts, already_reported, each
from tidegate.lang.common.syntax import Syntax, TypeName
from tidegate.lang.design.components.groupings import GroupingBinder, require_key
from tidegate.lang.design.components.origins import Origins
from tidegate.lang.design.context import DesignContext
from tidegate.lang.design.names import named
from tidegate.lang.design.syntax import CommandName, ContractDefinition, OriginName
from tidegate.lang.design.vocabulary import Vocabulary
from tidegate.plan.expressions import Column


class ContractBinder:
    def __init__(self, origins: Origins, vocabulary: Vocabulary, context: DesignContext) -> None:
        self._origins, self._vocabulary, self._context = origins, vocabulary, context

    def bind(self, written: ContractDefinition) -> Contract:
        """Record its mistakes, and return as much of it as is right."""
        attempt, span = Attempts(self._context.mistakes).run, written.span
        origin = attempt(span, self._origins.subscribed, written.origin) if written.origin else None
        commands = attempt(span, each, self._command, written.commands)
        grouping = None
        if written.keys and origin and commands is not None:
            grouping = attempt(span, self._grouping, written.keys, origin, commands)
        period = attempt(span, self._length, written.period)
        sampled = attempt(span, each, lambda x: self._sampled(x, grouping), written.sampled)
        return Contract(
            written.delivery,
            origin,
            period,
            attempt(span, self._length, written.max_age),
            grouping,
            attempt(span, self._every, written.every, period),
            attempt(span, self._intermediate_key, written.map_key),
            self._type(written.map_value),
            self._type(written.reduced),
            tuple(sampled or ()),
            tuple(dict.fromkeys(attempt(span, each, self._origins.pulled, written.pulled) or ())),
            written.publishing or "no",
            tuple(dict.fromkeys(commands or ())),
            span,
        )

    def _type(self, written: TypeName | None) -> DesignType | None:
        return self._vocabulary.type(written) if written else None

    def _intermediate_key(self, written: TypeName | None) -> DesignType | None:
        type_ = self._type(written)
        if written and type_:
            require_key(type_, written)
        return type_

    def _length(self, written: Syntax | None) -> int | None:
        length = self._context.length(written) if written else None
        if written and not length:
            hint = "write a length such as <10 min>"
            raise mistake("bad-interval", "this must be longer than zero", written.span, hint)
        return length

    def _every(self, written: Syntax | None, period: int | None) -> int | None:
        every = self._length(written)
        if written and every and period and every < period:
            message = "`every` gathers samples, so it cannot be shorter than their period"
            raise mistake("bad-interval", message, written.span, "swap the two lengths")
        return every

    def _grouping(
        self, keys: Sequence[Syntax], origin: Origin, commands: Sequence[Command]
    ) -> Grouping:
        return GroupingBinder(origin, commands, self._context).bind(keys)

    def _sampled(self, written: OriginName, grouping: Grouping | None) -> Origin:
        origin = self._origins.pulled(written)
        if not origin.source:
            message = "only a device's source can be grouped with the readings"
            hint = f"move `get {origin.name}` to after `grouped by`"
            raise mistake("bad-contract", message, written.span, hint)
        if grouping is None:
            raise already_reported()
        columns = self._context.stream(origin.name).schema.types
        for column in _columns_of(grouping):
            if columns.get(column.name) != column.type:
                message = f"`{origin.name}` cannot be grouped by `{column.name}` too"
                hint = (
                    f"give it the attribute `{column.name}` with the same spelling and type, "
                    "or move this `get` to after `grouped by`"
                )
                raise mistake("unknown-attribute", message, written.span, hint)
        return origin

    def _command(self, written: CommandName) -> Command:
        context, name = self._context, written.action
        device = context.device(written.device)
        actions = [method.action for method in device.methods]
        if found := next((action for action in actions if action.casefold() == name.key), None):
            return Command(found, device.name, written.span)
        hint = choices(name.text, actions, "it has", f"add `action {name.text};` to it")
        if method := named(name.text, device.methods):
            hint = f"that is a method; write `do {method.action} on {device.name}`"
        message = f"`{device.name}` has no action `{name.text}`"
        raise context.lacking(device, mistake("unknown-action", message, name.span, hint))


def _columns_of(grouping: Grouping) -> list[Column]:
    pending = [grouping.key]
    for expression in pending:
        pending += expression.operands
    return [expression for expression in pending if isinstance(expression, Column)]
