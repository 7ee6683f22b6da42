"""OPC UA's values as plain ones, and plain ones as the type that a node has."""

import dataclasses
import json
import struct
from base64 import b64decode
from collections.abc import Callable
from datetime import datetime
from typing import Any
from uuid import UUID

from asyncua import ua
from asyncua.ua import uaerrors

from tidegate.connectors.field.members import UnfitError, truth, whole_number
from tidegate.connectors.field.readings import single

Type = ua.VariantType
_RANGES = {
    Type.SByte: (-(2**7), 2**7 - 1),
    Type.Byte: (0, 2**8 - 1),
    **{
        getattr(Type, f"Int{bits}"): (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)
        for bits in (16, 32, 64)
    },
    **{getattr(Type, f"UInt{bits}"): (0, 2**bits - 1) for bits in (16, 32, 64)},
}
_FROM_TEXT: dict[Type, Callable[[str], object]] = {
    Type.String: str,
    Type.LocalizedText: ua.LocalizedText,
    Type.DateTime: datetime.fromisoformat,
    Type.Guid: UUID,
    Type.NodeId: ua.NodeId.from_string,
    Type.ByteString: lambda text: b64decode(text, validate=True),
}
_OF_PYTHON = {bool: Type.Boolean, int: Type.Int64, float: Type.Double, str: Type.String}


def plain(variant: ua.Variant | None) -> object:
    if variant is None:
        return None
    value, is_single = variant.Value, variant.VariantType is Type.Float
    return value if type(value) in _OF_PYTHON and not is_single else _plain(value, is_single)


def _plain(value: Any, is_single: bool = False) -> object:
    match value:
        case float() if is_single:
            return single(value)
        case list():
            return [_plain(item, is_single) for item in value]
        case ua.Variant():
            return plain(value)
        case ua.LocalizedText():
            return value.Text
        case ua.NodeId() | ua.QualifiedName():
            return value.to_string()
        case ua.StatusCode():
            return value.name
        case ua.ExtensionObject():
            return value.Body
        case _ if dataclasses.is_dataclass(value):
            return {f.name: _plain(getattr(value, f.name)) for f in dataclasses.fields(value)}
    return value


def variant_of(value: object, type_: Type) -> ua.Variant:
    """A number that does not fit is refused, and never cut or wrapped."""
    items = value if isinstance(value, list) else [value]
    if type_ is Type.Variant:
        type_ = _OF_PYTHON.get(type(items[0]), type_) if items else type_
    converted = [_converted(item, type_) for item in items]
    return ua.Variant(converted if isinstance(value, list) else converted[0], type_)


def _converted(value: object, type_: Type) -> object:
    if type_ is Type.Boolean:
        return truth(value)
    if type_ in _RANGES:
        return whole_number(value, *_RANGES[type_])
    try:
        if type_ in (Type.Float, Type.Double) and isinstance(value, int | float):
            struct.pack("<f" if type_ is Type.Float else "<d", value)
            return float(value)
        if type_ in _FROM_TEXT and isinstance(value, str):
            return _FROM_TEXT[type_](value)
    except (ValueError, OverflowError, struct.error, uaerrors.UaError):
        pass
    raise UnfitError(f"{json.dumps(value)} cannot be written as a {type_.name}")
