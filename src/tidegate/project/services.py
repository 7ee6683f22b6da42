"""Binding services: `[services.NAME]`, the caller's Python, and what discovery implies."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from tidegate.connectors.programs import check_command
from tidegate.connectors.registry import scheme_of, service_kind
from tidegate.connectors.services.calls import ServiceSettings
from tidegate.connectors.services.python import FunctionCaller
from tidegate.diagnostics import Mistakes, mistake, placed
from tidegate.frozen import frozen
from tidegate.project.actions.settings import MEANS, means_of
from tidegate.project.service_directory import LIMITS, ORIGIN, ServiceBinding, ServiceDirectory
from tidegate.project.settings.layers import Layer, Stack, Table, deciding, merged, place_in, sifted
from tidegate.project.settings.validation import checked

if TYPE_CHECKING:
    from tidegate.project.program import Program
    from tidegate.project.python.files import PythonFiles
    from tidegate.project.settings.secrets import Secrets

_ALLOW = "allow"


def bind_services(
    program: Program,
    tables: Sequence[Table],
    given: Mapping[str, object],
    secrets: Secrets,
    python: PythonFiles,
) -> ServiceDirectory:
    """`tables` rise in precedence. `given` has the caller's Python and URLs, and is over all."""
    stacks: dict[str, Stack] = {}
    for table in (*tables, _table_of(given)):
        for name, (layer,) in table.items():
            stacks[name.casefold()] = (*_beneath(layer, stacks.get(name.casefold(), ())), layer)
    mistakes, binder = Mistakes(), _Binder(secrets, python)
    bound, implied, completed = {}, {}, set()
    for relation, interface, layer in _discovered(program):
        own = stacks.get(interface.casefold(), ())
        with mistakes.gathered():
            if not means_of(merged(own)):
                stack = (layer, *sifted(own, (_ALLOW,), keep=False))
                implied[relation, interface] = binder.bind(relation, stack)
                completed.add(interface.casefold())
    for name, stack in stacks.items():
        with mistakes.gathered():
            is_limits = name in completed and _ALLOW not in merged(stack)
            bound[name] = binder.bind(
                name, sifted(stack, LIMITS, keep=True) if is_limits else stack
            )
    mistakes.raise_any()
    return ServiceDirectory(bound, implied)


@frozen
class _Binder:
    secrets: Secrets
    python: PythonFiles

    def bind(self, name: str, stack: Stack) -> ServiceBinding:
        values = merged(stack)
        if len(means := [key for key in MEANS if key in values]) > 1:
            message = f"a service cannot have both `{means[0]}` and `{means[1]}`"
            raise mistake("bad-setting", message, place_in(stack, means[1]), "keep one")
        if _ALLOW in values:
            return self._allowing(name, stack)
        code = values.pop("python", None)
        values = {key: self.secrets.filled(x, place_in(stack, key)) for key, x in values.items()}
        if not means:
            return ServiceBinding(name, checked(ServiceSettings, values, stack, (*MEANS, _ALLOW)))
        base, span = (deciding(stack, means[0]) or stack[-1]).base, place_in(stack, means[0])
        if code is not None:
            settings = checked(ServiceSettings, values, stack, ["python"])
            code = self.python.function(code, base, span) if isinstance(code, str) else code
            return ServiceBinding(name, settings, lambda _, site: FunctionCaller(code, site.zone))
        with placed(span):
            kind = service_kind(values)
            settings = checked(kind.settings, values, stack, [_ALLOW])
            if program := getattr(settings, "program", None):
                check_command(program, base)
        return ServiceBinding(name, settings, kind.open_caller, base)

    def _allowing(self, name: str, stack: Stack) -> ServiceBinding:
        origins, span = merged(stack)[_ALLOW], place_in(stack, _ALLOW)
        if not (isinstance(origins, list) and all(re.fullmatch(ORIGIN, str(x)) for x in origins)):
            hint = 'list schemes, hosts and ports, as in allow = ["http://*.cameras.local:8080"]'
            raise mistake("bad-setting", "the setting `allow` is not valid", span, hint)
        stack = sifted(stack, (_ALLOW,), keep=False)
        others, base = sifted(stack, MEANS, keep=False), stack[-1].base
        allowed = {}
        for origin in origins:
            example = Layer({"url": origin.replace("*", "1")}, base, lambda _: span)
            allowed[origin] = self.bind(name, (*others, example))
        own = stack if means_of(merged(stack)) else sifted(stack, LIMITS, keep=True)
        return replace(self.bind(name, own), allowed=allowed)


def _table_of(given: Mapping[str, object]) -> Table:
    return {
        name: [Layer({"url" if isinstance(value, str) else "python": value})]
        for name, value in given.items()
    }


def _discovered(program: Program) -> Iterator[tuple[str, str, Layer]]:
    for binding in program.bindings:
        interfaces = program.catalog.interfaces.get(binding.stream, ())
        if interfaces and (values := binding.source.settings.service_settings()):
            base = binding.source.base
            yield from ((binding.stream, each, Layer(values, base)) for each in interfaces)


def _beneath(top: Layer, below: Stack) -> Stack:
    """Another kind of service keeps only the limits, and no password of the one it replaces."""
    means = means_of(top.values)
    replaces = means is not None and means_of(merged(below)) not in (None, means)
    is_simulated = scheme_of(str(top.values.get("url", ""))) == "sim"
    return sifted(below, LIMITS, keep=True) if replaces or is_simulated else below
