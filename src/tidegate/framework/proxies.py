"""What a controller holds of the devices that it may command."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Generic, Protocol, Self, TypeVar

Selector = Mapping[str, object]
"""The `id` and attributes to match, by their names in the design."""


class _Any:
    def __repr__(self) -> str:
        return "ANY"


ANY: Any = _Any()
"""What `where` takes for an attribute that is left out. With None, a slip would command all."""


class Channel(Protocol):
    """The way to one kind of device, for one activation."""

    def narrowed(self, selector: Selector, values: Sequence[object]) -> Selector | None:
        """Add a value or ANY for `id` and each attribute. None is a selector that nothing meets."""
        ...

    def instances(self, selector: Selector) -> Sequence[Any]: ...

    def send(self, selector: Selector, method: str, arguments: Sequence[object]) -> None: ...


class Proxy:
    """Takes the commands for one instance of a device, or for several."""

    def __init__(self, channel: Channel, selector: Selector | None) -> None:
        self._channel, self._selector = channel, selector

    def _send(self, method: str, *arguments: object) -> None:
        if self._selector is not None:
            self._channel.send(self._selector, method, arguments)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._selector}>"


One = TypeVar("One", bound=Proxy)


class Selection(Proxy, Generic[One]):
    """A command goes to every instance that is selected. A loop gives those known by now."""

    def __iter__(self) -> Iterator[One]:
        return iter(self._known())

    def __len__(self) -> int:
        return len(self._known())

    def _known(self) -> Sequence[One]:
        return () if self._selector is None else self._channel.instances(self._selector)

    def _where(self, *values: object) -> Self:
        if self._selector is None:
            return self
        return type(self)(self._channel, self._channel.narrowed(self._selector, values))
