"""Values as JSON, by their type hints. What would not come back as it was is refused."""

import dataclasses
import reprlib
from base64 import b64decode, b64encode
from collections import Counter, OrderedDict, abc, defaultdict, deque
from collections.abc import Callable, Sequence
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from enum import Enum, Flag
from functools import cache
from types import NoneType, UnionType
from typing import (
    Annotated,
    Any,
    Literal,
    NamedTuple,
    Union,
    get_args,
    get_origin,
    get_type_hints,
    is_typeddict,
)
from zoneinfo import ZoneInfo

from tidegate.framework.hints import spelt

_COLLECTIONS: dict[str, Any] = {c.__name__: c for c in (list, tuple, set, frozenset, deque)}
_MAPPINGS: dict[str, Any] = {c.__name__: c for c in (dict, defaultdict, Counter, OrderedDict)}


class UnfitError(Exception):
    """A hint that cannot be saved, or a value that is not what its hint says."""


class Codec(NamedTuple):
    dump: Callable[[Any], Any]
    load: Callable[[Any], Any]


def codec_for(hint: Any, enclosing: tuple[type, ...] = ()) -> Codec:
    origin, arguments = get_origin(hint) or hint, get_args(hint)
    if origin is Annotated:
        return codec_for(arguments[0], enclosing)
    if origin is Literal:
        origin, arguments = Union, tuple(map(type, arguments))
    if aliased := getattr(origin, "__supertype__", None) or getattr(origin, "__value__", None):
        return codec_for(aliased, enclosing)
    if origin in enclosing:
        later = cache(lambda: codec_for(hint))
        return Codec(lambda value: later().dump(value), lambda saved: later().load(saved))
    if origin in (Union, UnionType):
        return _union(hint, [codec_for(each, enclosing) for each in arguments])
    if (origin or NoneType) in _SCALARS:
        return _scalar(origin or NoneType)
    if isinstance(origin, type) and issubclass(origin, Flag):
        return _of_class(origin, lambda flags: flags.value, origin)
    if isinstance(origin, type) and issubclass(origin, Enum):
        return _of_class(origin, lambda member: member.name, origin.__getitem__)
    if dataclasses.is_dataclass(origin) or is_typeddict(origin) or hasattr(origin, "_fields"):
        return _record(origin, (*enclosing, origin))
    if arguments and isinstance(origin, type):
        return _container(hint, origin, arguments, enclosing)
    raise UnfitError(f"there is no way to save `{spelt(hint)}`")


def _container(
    hint: Any, kind: type, arguments: Sequence[Any], enclosing: tuple[type, ...]
) -> Codec:
    codecs = [codec_for(each, enclosing) for each in arguments if each is not Ellipsis]
    if kind is tuple and Ellipsis not in arguments:
        return _row(hint, codecs)
    if kind is Counter:
        return _mapping(hint, codecs[0], _scalar(float), int)
    if issubclass(kind, abc.Mapping) and len(codecs) == 2:
        return _mapping(hint, codecs[0], codecs[1], get_origin(arguments[1]) or arguments[1])
    if any(issubclass(each, kind) for each in _COLLECTIONS.values()):
        return _collection(hint, kind, codecs[0])
    raise UnfitError(f"there is no way to save `{spelt(hint)}`")


def _dump_datetime(value: datetime) -> list[Any]:
    zone = value.tzinfo
    if not isinstance(zone, ZoneInfo | timezone | NoneType):
        raise UnfitError(f"it holds a time in a zone of the class {type(zone).__name__}")
    return [value.isoformat(), zone.key if isinstance(zone, ZoneInfo) else None, value.fold]


def _load_datetime(saved: list[Any]) -> datetime:
    text, zone, fold = saved
    value = datetime.fromisoformat(text)
    return value.replace(tzinfo=ZoneInfo(zone) if zone else value.tzinfo, fold=fold)


def _same(value: Any) -> Any:
    return value


_SCALARS: dict[type, Codec] = {
    **dict.fromkeys((NoneType, bool, int, float, str), Codec(_same, _same)),
    bytes: Codec(lambda value: b64encode(value).decode(), b64decode),
    Decimal: Codec(str, Decimal),
    datetime: Codec(_dump_datetime, _load_datetime),
    date: Codec(date.isoformat, date.fromisoformat),
    time: Codec(time.isoformat, time.fromisoformat),
    timedelta: Codec(lambda v: v // timedelta.resolution, lambda n: n * timedelta.resolution),
}
_NARROWER: dict[type, tuple[type, ...]] = {float: (float, int), int: (int,), str: (str,)}


def _scalar(kind: type) -> Codec:
    if kind not in _NARROWER:
        return _of_class(kind, *_SCALARS[kind])

    def dump(value: Any) -> Any:
        _require(isinstance(value, _NARROWER[kind]), value, kind)
        return value

    return Codec(dump, _same)


def _of_class(kind: Any, dump: Callable[[Any], Any], load: Callable[[Any], Any]) -> Codec:
    def checked(value: Any) -> Any:
        _require(type(value) is kind, value, kind)
        return dump(value)

    return Codec(checked, load)


def _union(hint: Any, codecs: Sequence[Codec]) -> Codec:
    def dump(value: Any) -> list[Any]:
        for number, codec in enumerate(codecs):
            try:
                return [number, codec.dump(value)]
            except UnfitError:
                continue
        raise _unfit(value, hint)

    return Codec(dump, lambda saved: codecs[saved[0]].load(saved[1]))


def _row(hint: Any, codecs: Sequence[Codec]) -> Codec:
    def dump(value: Any) -> list[Any]:
        _require(type(value) is tuple and len(value) == len(codecs), value, hint)
        return [codec.dump(item) for codec, item in zip(codecs, value, strict=True)]

    return Codec(dump, lambda saved: tuple(c.load(s) for c, s in zip(codecs, saved, strict=True)))


def _collection(hint: Any, kind: type, item: Codec) -> Codec:
    def dump(value: Any) -> list[Any]:
        _require(isinstance(value, kind) and type(value) in _COLLECTIONS.values(), value, hint)
        return [type(value).__name__, list(map(item.dump, value)), getattr(value, "maxlen", None)]

    def load(saved: list[Any]) -> Any:
        name, items, most = saved
        loaded = map(item.load, items)
        return _COLLECTIONS[name](loaded) if most is None else deque(loaded, most)

    return Codec(dump, load)


def _mapping(hint: Any, key: Codec, item: Codec, item_class: Any) -> Codec:
    classes = (int, float, list, dict, set, item_class)
    factories = {each.__name__: each for each in classes if isinstance(each, type)}

    def dump(value: Any) -> list[Any]:
        _require(type(value) in _MAPPINGS.values(), value, hint)
        factory = getattr(value, "default_factory", None)
        if factory and factory not in factories.values():
            raise UnfitError("it holds a defaultdict whose factory is not the class of its values")
        pairs = [[key.dump(k), item.dump(v)] for k, v in value.items()]
        return [type(value).__name__, pairs, factory and factory.__name__]

    def load(saved: list[Any]) -> Any:
        name, pairs, factory = saved
        mapping = defaultdict(factories[factory]) if factory else _MAPPINGS[name]()
        mapping.update({key.load(k): item.load(v) for k, v in pairs})
        return mapping

    return Codec(dump, load)


def _record(kind: Any, enclosing: tuple[type, ...]) -> Codec:
    try:
        hints = get_type_hints(kind)
    except (NameError, AttributeError, TypeError) as error:
        raise UnfitError(f"the hints of `{kind.__name__}` cannot be read: {error}") from None
    is_dataclass = dataclasses.is_dataclass(kind)
    names = getattr(kind, "_fields", hints)
    if is_dataclass:
        names = [field.name for field in dataclasses.fields(kind)]
    codecs = {name: codec_for(hints.get(name, Any), enclosing) for name in names}

    def dump(value: Any) -> dict[str, Any]:
        _require(type(value) is (dict if is_typeddict(kind) else kind), value, kind)
        fields = value if is_typeddict(kind) else {name: getattr(value, name) for name in names}
        if extra := {*fields, *getattr(value, "__dict__", ())} - codecs.keys():
            raise UnfitError(f"it holds a `{kind.__name__}` with `{min(extra)}`, which has no hint")
        return {name: codecs[name].dump(item) for name, item in fields.items()}

    def load(saved: dict[str, Any]) -> Any:
        fields = {name: codecs[name].load(item) for name, item in saved.items()}
        if not is_dataclass:
            return kind(**fields)
        value = object.__new__(kind)  # Its __post_init__ has run once already.
        for name, item in fields.items():
            object.__setattr__(value, name, item)
        return value

    return Codec(dump, load)


def _require(holds: bool, value: object, hint: Any) -> None:
    if not holds:
        raise _unfit(value, hint)


def _unfit(value: object, hint: Any) -> UnfitError:
    return UnfitError(f"it holds {reprlib.repr(value)} where the hint has `{spelt(hint)}`")
