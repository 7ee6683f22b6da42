"""A payload's metrics, with their names and their values."""

import struct
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from google.protobuf.message import DecodeError

from tidegate.connectors.field.readings import single
from tidegate.connectors.sparkplug.schema import VALUE, Payload
from tidegate.formats.limits import MAX_RECORD_BYTES

BOOLEAN = 11
_SIGNED_BITS = {1: 8, 2: 16, 3: 32, 4: 64}
_DATE_TIME = 13
_FLOATS, _BOOLEANS, _STRINGS, _DATE_TIMES = 30, 32, 33, 34
_PACKED = dict(zip([*range(22, 32), _DATE_TIMES], "bhiqBHIQfdq", strict=True))
_GOOD, _STALE = range(192, 256), 500
_EPOCH = datetime.fromtimestamp(0, UTC)
_GZIP_OR_DEFLATE = 32 + zlib.MAX_WBITS


class UnreadableError(Exception):
    """Why a message gives no rows."""


class UnannouncedError(UnreadableError):
    """Only a birth can say what it means."""


class Reading(NamedTuple):
    time: int
    """In milliseconds, or 0 if it has none of its own."""
    name: str
    value: object
    quality: str
    historical: bool


@dataclass
class Birth:
    """What a node or a device has announced."""

    types: dict[str, int] = field(default_factory=dict)
    aliases: dict[int, str] = field(default_factory=dict)

    @classmethod
    def of(cls, payload: Any) -> "Birth":
        named = [each for each in payload.metrics if _name(each)]
        aliases = {each.alias: each.name for each in named if each.HasField("alias")}
        if len(aliases) < sum(each.HasField("alias") for each in named):
            raise UnreadableError("the birth gives one alias to two metrics")
        return cls({name: each.datatype for name, each, _ in cls()._leaves(named)}, aliases)

    def readings(self, payload: Any) -> list[Reading]:
        try:
            return [self._reading(*each) for each in self._leaves(payload.metrics)]
        except (struct.error, ValueError, OverflowError):
            raise UnreadableError("a metric's value does not fit its type") from None

    def _leaves(
        self, metrics: Iterable[Any], prefix: str = "", outer: tuple[Any, ...] = ()
    ) -> Iterator[tuple[str, Any, tuple[Any, ...]]]:
        """A template's members are metrics of their own. Each comes with those around it."""
        for metric in metrics:
            if own := _name(metric):
                name = prefix + own
            elif metric.HasField("alias") and metric.alias in self.aliases:
                name = prefix + self.aliases[metric.alias]
            else:
                raise UnannouncedError(f"no birth is known that names the alias {metric.alias}")
            if metric.WhichOneof(VALUE) != "template":
                yield name, metric, (metric, *outer)
            elif not metric.template.is_definition:
                yield from self._leaves(metric.template.metrics, f"{name}/", (metric, *outer))

    def _reading(self, name: str, metric: Any, nest: tuple[Any, ...]) -> Reading:
        time, quality, historical = 0, "good", False
        for each in nest:
            time, historical = time or each.timestamp, historical or each.is_historical
            if quality == "good" and each.HasField("properties"):
                quality = _quality(each.properties)
        type_ = metric.datatype or self.types.get(name, 0)
        if not type_ and metric.WhichOneof(VALUE) in ("int", "long", "bytes"):
            raise UnannouncedError(f"no birth is known that gives the type of `{name}`")
        value = _value(metric, type_) if quality == "good" and not metric.is_null else None
        return Reading(time, name, value, quality, historical)


def parsed(data: bytes) -> Any:
    try:
        payload = Payload.FromString(data)
        if payload.uuid != "SPBV1.0_COMPRESSED":
            return payload
        packed = zlib.decompressobj(_GZIP_OR_DEFLATE)
        body = packed.decompress(payload.body, MAX_RECORD_BYTES)
        if not packed.eof:
            raise UnreadableError(f"it is cut off, or unpacks to over {MAX_RECORD_BYTES >> 20} MiB")
        return Payload.FromString(body)
    except (DecodeError, zlib.error):
        raise UnreadableError("it is not a Sparkplug B payload") from None


def _name(metric: Any) -> str:
    name: str | bytes = metric.name
    if isinstance(name, bytes):
        raise UnreadableError("a metric's name is not UTF-8")
    return name


def _quality(properties: Any) -> str:
    for key, value in zip(properties.keys, properties.values, strict=False):
        if key == "Quality":
            code = value.int or value.long
            return "good" if code in _GOOD else "stale" if code == _STALE else "bad"
    return "good"


def _value(holder: Any, type_: int) -> object:
    if (kind := holder.WhichOneof(VALUE)) is None:
        return None
    value = getattr(holder, kind)
    match kind:
        case "int" | "long" if bits := _SIGNED_BITS.get(type_):
            half = 1 << bits - 1
            return (value + half) % (2 * half) - half
        case "long" if type_ == _DATE_TIME:
            return instant(value)
        case "float":
            return single(value)
        case "bytes":
            return _array(value, type_)
        case "dataset":
            rows = (map(_value, row.cells, value.types) for row in value.rows)
            return [dict(zip(map(str, value.columns), row, strict=True)) for row in rows]
    return value


def _array(data: bytes, type_: int) -> object:
    if type_ == _STRINGS:
        return data.decode().split("\0")[:-1]
    if type_ == _BOOLEANS:
        (count,) = struct.unpack_from("<I", data)
        return [bit == "1" for byte in data[4:] for bit in f"{byte:08b}"][:count]
    if type_ not in _PACKED:
        return data
    items = [item for (item,) in struct.iter_unpack(f"<{_PACKED[type_]}", data)]
    if type_ == _DATE_TIMES:
        return list(map(instant, items))
    return list(map(single, items)) if type_ == _FLOATS else items


def instant(milliseconds: int) -> datetime:
    return _EPOCH + timedelta(milliseconds=milliseconds)
