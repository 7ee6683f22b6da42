"""Polars, imported when first used, so that checking a program does not wait for it."""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = ["pl", "polars_types"]


class _LazyModule:
    def __init__(self, name: str) -> None:
        self._name = name

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return _LazyModule, (self._name,)

    def __getattr__(self, attribute: str) -> object:
        return vars(self).setdefault(attribute, getattr(import_module(self._name), attribute))


if TYPE_CHECKING:
    import polars as pl

    from tidegate.plan import polars_types
else:
    pl = _LazyModule("polars")
    polars_types = _LazyModule("tidegate.plan.polars_types")
