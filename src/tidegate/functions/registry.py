"""The functions that a program can call, by name."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from tidegate.functions.definition import ScalarFunction
from tidegate.functions.scalars import BY_NAME

if TYPE_CHECKING:
    from tidegate.functions.aggregates import AggregateFunction


class FunctionRegistry:
    """Names match whatever their letter case. A function that is added replaces any of its name."""

    def __init__(self, functions: Iterable[ScalarFunction | AggregateFunction] = ()) -> None:
        self._functions: dict[str, ScalarFunction | AggregateFunction] = {}
        for function in functions:
            self.add(function)

    @classmethod
    def built_in(cls) -> FunctionRegistry:
        from tidegate.functions.aggregates import BUILT_IN

        return cls([*BY_NAME.values(), *BUILT_IN])

    def add(self, function: ScalarFunction | AggregateFunction) -> None:
        for name in (function.name, *function.aliases):
            self._functions[name.casefold()] = function

    def scalar(self, name: str) -> ScalarFunction | None:
        function = self._functions.get(name.casefold())
        return function if isinstance(function, ScalarFunction) else None

    def aggregate(self, name: str) -> AggregateFunction | None:
        function = self._functions.get(name.casefold())
        return None if isinstance(function, ScalarFunction) else function

    def names(self) -> list[str]:
        return sorted(self._functions)
