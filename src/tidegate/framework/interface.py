"""What a generated module declares. The generator prints it, and checks and runs rely on it."""

from __future__ import annotations

from collections.abc import Mapping
from hashlib import blake2b
from typing import Literal

from tidegate.framework.shapes import Choice, Many, Maybe, Record, Shape, Slot, annotation
from tidegate.frozen import frozen

Taken = Literal["each", "all", "last"]


@frozen
class Signature:
    name: str
    parameters: tuple[tuple[str, str], ...]
    """Names and annotations."""
    returns: str
    about: str
    static: bool = False


@frozen
class Rows:
    """An argument made from readings or publications. Unless `whole`, only from their `value`."""

    row: Shape
    whole: bool
    taken: Taken

    @property
    def shape(self) -> Shape:
        return {"each": self.row, "all": Many(self.row), "last": Maybe(self.row)}[self.taken]

    @property
    def annotation(self) -> str:
        return annotation(self.shape)


@frozen
class Pairs:
    """Keys and values. Once `reduced`, a key has one value."""

    key: Shape
    value: Shape
    reduced: bool = False

    @property
    def annotation(self) -> str:
        value = self.value if self.reduced else Many(self.value)
        return f"dict[{annotation(self.key)}, {annotation(value)}]"


@frozen
class Phase:
    """A map or a reduce."""

    signature: Signature
    takes: Pairs
    gives: Pairs


@frozen
class Order:
    """A device's method: `name` in Python, and `method` in the design."""

    name: str
    method: str
    parameters: tuple[Slot, ...]


@frozen
class Remote:
    """The classes through which a contract commands a device, with only the actions it may `do`."""

    device: str
    one: str
    selection: str
    commands: str
    attributes: tuple[Slot, ...]
    """`id` comes first."""
    orders: tuple[Order, ...]


@frozen
class Handler:
    """The methods for one contract. Its arguments are `given`, `pulled` and `remotes`, in order."""

    signature: Signature
    given: Rows | Pairs | None
    pulled: tuple[Rows, ...]
    remotes: tuple[Remote, ...]
    result: Rows | None
    map: Phase | None
    reduce: Phase | None

    @property
    def signatures(self) -> list[Signature]:
        return [each.signature for each in (self.map, self.reduce, self) if each]


@frozen
class Base:
    """The abstract class of a component."""

    component: str
    name: str
    about: str
    handlers: tuple[Handler, ...]

    @property
    def signatures(self) -> list[Signature]:
        return [signature for handler in self.handlers for signature in handler.signatures]


@frozen
class Interface:
    choices: tuple[Choice, ...]
    records: tuple[Record, ...]
    remotes: tuple[Remote, ...]
    bases: Mapping[str, Base]
    """By the declared names of the components that are to be written in Python."""

    @property
    def digest(self) -> str:
        return blake2b(repr(self).encode(), digest_size=12).hexdigest()

    @property
    def names(self) -> list[str]:
        """Those of its classes that users may import."""
        named: tuple[Choice | Record | Base, ...]
        named = (*self.choices, *self.records, *self.bases.values())
        proxies = (name for remote in self.remotes for name in (remote.one, remote.selection))
        return [*(each.name for each in named), *proxies]
