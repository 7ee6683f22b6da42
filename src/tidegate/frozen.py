"""Frozen dataclasses that cost little to define.

The standard decorator compiles six methods for each class, which for the hundreds here is a quarter
of a command's start-up. This one shares five of them, and compiles a constructor when it is first
called. `fields`, `replace`, `asdict` and `match` see an ordinary dataclass.
"""

import functools
import sys
from collections.abc import Callable
from dataclasses import MISSING, Field, FrozenInstanceError, dataclass, field, fields
from operator import attrgetter
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar, dataclass_transform, overload

_Class = TypeVar("_Class", bound=type)

if TYPE_CHECKING or sys.version_info >= (3, 12):
    cached_property = functools.cached_property
else:

    class cached_property(functools.cached_property):  # noqa: N801
        """Without the lock that Python 3.11 takes, which costs more than most of the values."""

        def __get__(self, instance: object, owner: type | None = None) -> Any:
            if instance is None:
                return self
            value = instance.__dict__[self.attrname] = self.func(instance)
            return value


@overload
def frozen(cls: _Class, /) -> _Class: ...
@overload
def frozen(*, eq: bool) -> Callable[[_Class], _Class]: ...
@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def frozen(cls: type | None = None, /, *, eq: bool = True) -> Any:
    """Stand for `dataclass(frozen=True)`. A class and its subclasses use the same of the two."""
    if cls is None:
        return functools.partial(frozen, eq=eq)
    _constructed_lazily(cls, is_frozen=True)
    shared: dict[str, object] = {"__repr__": _spelt, "__setattr__": _refuse, "__delattr__": _refuse}
    for name, method in (shared | (_by_value(cls) if eq else {})).items():
        if vars(cls).get(name) is None:
            setattr(cls, name, method)
    return cls


@dataclass_transform(eq_default=False)
def record(cls: _Class) -> _Class:
    """Make a dataclass with only a constructor. Not being frozen, it is quicker to build."""
    _constructed_lazily(cls, is_frozen=False)
    return cls


def _constructed_lazily(cls: type, *, is_frozen: bool) -> None:
    cls.__doc__ = cls.__doc__ or cls.__name__  # Or `dataclass` would work out a signature for it.
    dataclass(cls, init=False, repr=False, eq=False)

    def construct(self: object, /, *arguments: object, **named: object) -> None:
        cls.__init__ = constructor = _constructor(cls, is_frozen)  # type: ignore[misc]
        constructor(self, *arguments, **named)

    if "__init__" not in vars(cls):
        cls.__init__ = construct  # type: ignore[misc]


def _constructor(cls: type, is_frozen: bool) -> Callable[..., None]:
    parts = fields(cls)
    parameters = [_parameter(part) for part in parts if not part.kw_only]
    if named := [_parameter(part) for part in parts if part.kw_only]:
        parameters += ["*", *named]
    if is_frozen:
        values = ", ".join(f"{part.name!r}: {_value(part)}" for part in parts)
        body = f"_set(_self, '__dict__', {{{values}}})"
    else:
        body = "; ".join(f"_self.{part.name} = {_value(part)}" for part in parts)
    scope: dict[str, Any] = {f"_field_{part.name}": part for part in parts}
    scope |= {"_set": object.__setattr__, "_MISSING": MISSING}
    exec(
        f"def __init__(_self, {', '.join(parameters)}):\n"
        f"    {body}\n"
        f"    {'_self.__post_init__()' if hasattr(cls, '__post_init__') else ''}",
        scope,
    )
    constructor: Callable[..., None] = scope["__init__"]
    constructor.__qualname__ = f"{cls.__qualname__}.__init__"
    return constructor


def _parameter(part: Field[Any]) -> str:
    is_required = part.default is MISSING and part.default_factory is MISSING
    return part.name if is_required else f"{part.name}=_field_{part.name}.default"


def _value(part: Field[Any]) -> str:
    if part.default_factory is MISSING:
        return part.name
    return f"_field_{part.name}.default_factory() if {part.name} is _MISSING else {part.name}"


def _by_value(cls: type) -> dict[str, Callable[..., object]]:
    names = [part.name for part in fields(cls) if part.compare]
    compared = attrgetter(*names) if names else lambda _: ()

    def equals(self: object, other: object) -> object:
        if self is other:
            return True
        if type(other) is not type(self):
            return NotImplemented
        return (compared(self),) == (compared(other),)

    return {"__eq__": equals, "__hash__": lambda self: hash(compared(self))}


def _spelt(self: Any) -> str:
    parts = (f"{part.name}={getattr(self, part.name)!r}" for part in fields(self) if part.repr)
    return f"{type(self).__qualname__}({', '.join(parts)})"


def _refuse(self: object, name: str, *_: object) -> NoReturn:
    raise FrozenInstanceError(f"`{name}` of a {type(self).__name__} cannot be changed")
