"""Sense, compute, control: which lines each kind of contract must have, and which it cannot."""

from collections.abc import Iterator

from tidegate.diagnostics import Diagnostic
from tidegate.lang.common.syntax import Syntax
from tidegate.lang.design.syntax import ComponentDefinition, ContractDefinition


def role_mistakes(component: ComponentDefinition) -> Iterator[Diagnostic]:
    for index in component.indexes:
        if index.name.key in ("time", "value"):
            message = f"every publication has its own `{index.name.key}`"
            yield Diagnostic("duplicate-name", message, index.name.span, "choose another name")
    required = [each for each in component.contracts if each.delivery == "required"]
    for again in required[1:]:
        yield _wrong(again, "there can be only one `when required`", "remove this one")
    for contract in component.contracts:
        yield from _of_delivery(contract)
        of_role = _of_context if component.type else _of_controller
        yield from of_role(component.name.text, contract)


def _of_delivery(contract: ContractDefinition) -> Iterator[Diagnostic]:
    if contract.delivery == "periodic" and contract.origin and not contract.period:
        hint = f"write `when periodic {contract.origin.span.text} <10 min>`"
        yield _wrong(contract.origin, "`when periodic` needs a period", hint)
    if contract.delivery == "provided" and contract.period:
        hint = "sample it with `when periodic`, or gather its values with `grouped every`"
        yield _wrong(contract.period, "`when provided` takes each value, so it has no period", hint)
    if contract.delivery != "periodic" and contract.max_age:
        message = "`max age` limits how long a sample is held, so it needs `when periodic`"
        yield _wrong(contract.max_age, message, "remove it")
    gathering = (
        next(iter(contract.keys), None) or contract.every or contract.map_value or contract.reduced
    )
    if contract.delivery == "required" and gathering:
        message = "`when required` receives no values, so it cannot group, map or reduce them"
        yield _wrong(gathering, message, "move this to a `when periodic` or `when provided`")


def _of_context(name: str, contract: ContractDefinition) -> Iterator[Diagnostic]:
    for command in contract.commands:
        hint = f"only controllers and rules act: add a controller with `when provided {name} do "
        message = f"`{name}` is a context, so it cannot command a device"
        yield Diagnostic("context-acts", message, command.span, f"{hint}{command.span.text};`")
    if contract.delivery == "required" and contract.publishing not in (None, "no"):
        message = "`when required` answers a `get`, and does not publish"
        yield _wrong(contract, message, f"remove `{contract.publishing} publish`")
    if contract.delivery != "required" and not (contract.publishing or contract.commands):
        hint = "end it with `always publish`, `maybe publish` or `no publish`"
        yield _wrong(contract, "this contract does not say whether it publishes", hint)


def _of_controller(name: str, contract: ContractDefinition) -> Iterator[Diagnostic]:
    if contract.delivery != "provided":
        message = f"`{name}` is a controller, so only `when provided` can activate it"
        yield _wrong(contract, message, "move this to a context, and subscribe to that")
    for origin in (contract.origin, *contract.sampled, *contract.pulled):
        if origin and origin.source:
            message = f"`{name}` is a controller, so it cannot read a device"
            hint = f"read `{origin.span.text}` in a context and subscribe to that, or use a policy"
            yield Diagnostic("controller-senses", message, origin.span, hint)
    if contract.publishing not in (None, "no"):
        message = f"`{name}` is a controller, so it cannot publish"
        yield _wrong(contract, message, "remove it, or compute the value in a context")
    elif contract.delivery == "provided" and not contract.commands:
        yield _wrong(
            contract, "this contract commands nothing", "end it with `do Action on Device`"
        )


def _wrong(place: Syntax, message: str, hint: str) -> Diagnostic:
    return Diagnostic("bad-contract", message, place.span, hint)
