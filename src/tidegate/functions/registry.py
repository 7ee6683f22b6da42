"""The functions that a program can call, by name."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from tidegate.diagnostics import did_you_mean
from tidegate.functions.definition import ScalarFunction
from tidegate.functions.scalars import scalar_named, scalars

if TYPE_CHECKING:
    from tidegate.functions.aggregates import AggregateFunction

_CLOCKS = "now current_timestamp current_date current_time localtime localtimestamp today proctime"
_LEFT_OUT = {
    **dict.fromkeys(
        _CLOCKS.split(),
        "steps get time only from their input, so that a replay gives the same rows: "
        "use the row's time column, or window_end",
    ),
    **dict.fromkeys(
        ["rand", "random", "rand_integer", "uuid", "gen_random_uuid"],
        "results depend only on the input, so that a replay gives the same rows: "
        "derive a value from the row with crc32 or md5",
    ),
}


class FunctionRegistry:
    """Names match whatever their letter case. A function that is added replaces any of its name."""

    def __init__(self, functions: Iterable[ScalarFunction | AggregateFunction] = ()) -> None:
        self._functions: dict[str, ScalarFunction | AggregateFunction] = {}
        self._has_built_in_scalars = False
        for function in functions:
            self.add(function)

    @classmethod
    def built_in(cls) -> FunctionRegistry:
        from tidegate.functions.aggregates import BUILT_IN

        registry = cls(BUILT_IN)
        registry._has_built_in_scalars = True
        return registry

    def add(self, function: ScalarFunction | AggregateFunction) -> None:
        for name in (function.name, *function.aliases):
            self._functions[name.casefold()] = function

    def scalar(self, name: str) -> ScalarFunction | None:
        function = self._functions.get(name.casefold())
        if function is None and self._has_built_in_scalars:
            return scalar_named(name.casefold())
        return function if isinstance(function, ScalarFunction) else None

    def aggregate(self, name: str) -> AggregateFunction | None:
        function = self._functions.get(name.casefold())
        return None if isinstance(function, ScalarFunction) else function

    def hint_for(self, unknown: str) -> str | None:
        """Return what to tell a user who called a function that does not exist."""
        return _LEFT_OUT.get(unknown.casefold()) or did_you_mean(unknown, self.names())

    def names(self) -> list[str]:
        built_in = scalars() if self._has_built_in_scalars else ()
        return sorted({*self._functions, *FunctionRegistry(built_in)._functions})
