"""The built-in scalar functions and operators, by the heading under which they are documented."""

from collections.abc import Iterable, Iterator
from importlib import import_module

from tidegate.functions.definition import ScalarFunction

_MODULES = {
    "Arithmetic": ["arithmetic"],
    "Comparisons": ["comparisons"],
    "Conditions": ["conditional"],
    "Rounding": ["rounding"],
    "Mathematics": ["mathematics"],
    "Bits": ["bits"],
    "Strings": ["strings", "string_building", "formatting"],
    "Patterns": ["wildcards", "patterns"],
    "Encodings and hashes": ["encodings"],
    "Parts of a time": ["time_fields"],
    "Time arithmetic": ["time_arithmetic"],
    "Time conversions": ["time_conversions", "time_zones"],
    "JSON": ["json_text"],
    "Arrays and structures": ["nested", "structures"],
}
_found: dict[str, ScalarFunction] = {}


def sections() -> dict[str, list[ScalarFunction]]:
    return {heading: list(_defined_in(modules)) for heading, modules in _MODULES.items()}


def scalars() -> Iterator[ScalarFunction]:
    return _defined_in(module for modules in _MODULES.values() for module in modules)


def scalar_named(name: str) -> ScalarFunction | None:
    """It imports no further than it must: most programs need only the first few modules."""
    if name not in _found:
        for function in scalars():
            _found.update(dict.fromkeys((function.name, *function.aliases), function))
            if name in _found:
                break
    return _found.get(name)


def _defined_in(modules: Iterable[str]) -> Iterator[ScalarFunction]:
    for module in modules:
        yield from import_module(f"{__name__}.{module}").FUNCTIONS
