"""Binding a program's actions: `[actions.Device]`, and `[actions.Device.Method]` over it."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from tidegate.catalog import Catalog
from tidegate.catalog.devices import Device, Method
from tidegate.connectors.registry import output_model, scheme_of
from tidegate.connectors.settings import OutputSettings, seconds
from tidegate.diagnostics import Diagnostic, Mistakes, ProgramError
from tidegate.formats.durations import parse_duration
from tidegate.formats.payloads import Payloads
from tidegate.formats.templates import field_named, placeholders
from tidegate.frozen import frozen
from tidegate.plan.expressions import Literal
from tidegate.project.actions.binding import DEFAULT_EXPIRY, ActionBinding, schema_of, values_of
from tidegate.project.actions.checks import check_program, wanted_by
from tidegate.project.actions.confirmations import bind_confirmation
from tidegate.project.actions.layers import commanded, layers_for, stack_for
from tidegate.project.actions.settings import MEANS, NEVER, ActionSettings, means_of, rate_of
from tidegate.project.settings.layers import Layer, Stack, Table, deciding, merged, place_in, sifted
from tidegate.project.settings.secrets import Secrets
from tidegate.project.settings.validation import validated

if TYPE_CHECKING:
    from tidegate.project.program import Program
    from tidegate.project.python.files import PythonFiles

NOTIFYING = ("notify", "xmpp")
"""The schemes whose messages are for people, and so are worth having late."""
_OWN = ("python", "program", "payload", "expires", "confirm", "rate")
_BARE_HOST = re.compile(r"https?://[^/?#]+", re.IGNORECASE)


def bind_actions(
    catalog: Catalog,
    tables: Sequence[Table],
    given: Mapping[str, object],
    secrets: Secrets,
    *,
    python: PythonFiles,
    zone: str,
    params: Mapping[str, Literal],
    whole_project: bool,
) -> tuple[ActionBinding, ...]:
    """`tables` rise in precedence. `given` has the caller's functions and URLs, and is over all."""
    mistakes, bindings = Mistakes(), []
    levels = layers_for(catalog.design.devices, tables, given, mistakes, strict=whole_project)
    binder = _Binder(catalog, secrets, python, zone, params)
    used = {(device.name, method.name) for device, method, _ in commanded(catalog)}
    for device in catalog.design.devices.values():
        is_used = any(name == device.name for name, _ in used)
        for method in device.methods:
            with mistakes.gathered():
                stack, has_own = stack_for(device, method, catalog.design.devices, levels)
                stack = _at_its_endpoint(device, method, stack)
                # What a device's table says need not suit a method that nothing commands.
                if stack and (has_own or not is_used or (device.name, method.name) in used):
                    bindings.append(binder.bind(device, method, stack))
                elif stack:
                    with suppress(ProgramError):
                        bindings.append(replace(binder.bind(device, method, stack), is_spare=True))
    mistakes.raise_any()
    return tuple(bindings)


def settings_of(url: str) -> OutputSettings:
    return output_model({"url": url})(url=url)


def require_bound(program: Program) -> None:
    mistakes = Mistakes()
    bound = {binding.name for binding in program.actions if binding.is_bound}
    for device, method, command in commanded(program.catalog):
        if f"{device.name}.{method.name}" not in bound:
            message = f"`{device.name}.{method.name}` has nowhere to go"
            hint = (
                f"give [actions.{device.name}] in tidegate.toml a `url`, `python` or `program`; "
                "or only record actions, with --dry-run"
            )
            mistakes.add(Diagnostic("unbound-action", message, command.span, hint))
    mistakes.raise_any()


@frozen
class _Binder:
    catalog: Catalog
    secrets: Secrets
    python: PythonFiles
    zone: str
    params: Mapping[str, Literal]

    def bind(self, device: Device, method: Method, stack: Stack) -> ActionBinding:
        own, settings = self._settings(stack)
        values, mistakes = values_of(device, method), Mistakes()
        schema = schema_of(values)
        means = next(filter(None, (deciding(stack, key) for key in MEANS)), stack[-1])
        carried = sifted(stack, (*_OWN, "effects"), keep=False)
        names = (schema.find(name) for name in placeholders(merged(carried)))
        binding = ActionBinding(
            device,
            method,
            settings,
            program=tuple(own.program or ()),
            timeout=seconds(own.timeout),
            payload=own.payload,
            mentioned=tuple(dict.fromkeys(field.name for field in names if field)),
            expires=_expiry(own.expires, settings),
            rate=rate_of(own.rate) if own.rate else None,
            base=means.base,
            span=means.place(()),
        )
        with mistakes.gathered(place_in(stack, "url")):
            for name in placeholders(merged(stack).get("url")):
                field_named(name, schema)
        with mistakes.gathered(place_in(stack, "payload")):
            Payloads(own.payload, schema, self.zone)
        with mistakes.gathered(place_in(stack, "payload") or binding.span):
            if settings:
                settings.check_members(_members(own.payload, method))
        with mistakes.gathered(place_in(stack, "program")):
            if own.program:
                check_program(own.program, schema, self.zone, means.base)
        with mistakes.gathered(span := place_in(stack, "python")):
            if (function := own.python) is not None:
                if not callable(function):
                    function = self.python.function(str(function), means.base, span)
                wanted_by(function, schema)
                binding = replace(binding, function=function)
        with mistakes.gathered(span := place_in(stack, "confirm")):
            if own.confirm:
                confirm = bind_confirmation(
                    own.confirm, device, values, self.catalog, self.params, span
                )
                binding = replace(binding, confirm=confirm)
        mistakes.raise_any()
        return binding

    def _settings(self, stack: Stack) -> tuple[ActionSettings, OutputSettings | None]:
        url = merged(stack).get("url")
        if url is None:
            return self._own(stack), None
        mistakes = Mistakes()
        with mistakes.gathered():
            own = self._own(sifted(stack, _OWN, keep=True))
        with mistakes.gathered(span := place_in(stack, "url")):
            model = output_model({"url": self.secrets.filled(url, span)})
            settings = validated(model, sifted(stack, _OWN, keep=False), self.secrets, _OWN)
        mistakes.raise_any()
        return own, settings

    def _own(self, stack: Stack) -> ActionSettings:
        return validated(ActionSettings, (Layer({"url": "-"}), *stack), self.secrets)


def _at_its_endpoint(device: Device, method: Method, stack: Stack) -> Stack:
    """An endpoint's `at` is the address where no table gives one, or the path of a bare host."""
    path = next((each.path for each in device.endpoints if method.action in each.actions), "")
    if "://" in path and not means_of(merged(stack)):
        return (Layer({"url": path}, place=lambda _: device.span), *stack)
    layer = deciding(stack, "url")
    if layer and path.startswith("/") and _BARE_HOST.fullmatch(url := str(layer.values["url"])):
        whole = replace(layer, values={**layer.values, "url": url + path})
        return tuple(whole if each is layer else each for each in stack)
    return stack


def _members(payload: object, method: Method) -> list[str] | None:
    if payload is None:
        return [each.name for each in method.parameters]
    return list(payload) if isinstance(payload, Mapping) else None


def _expiry(written: str | None, settings: OutputSettings | None) -> int | None:
    if written is None:
        return None if settings and scheme_of(settings.url) in NOTIFYING else DEFAULT_EXPIRY
    return None if written == NEVER else parse_duration(written)
