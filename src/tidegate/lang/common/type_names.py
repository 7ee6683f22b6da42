"""The types, under all their usual names."""

from tidegate.diagnostics import did_you_mean, mistake
from tidegate.lang.common.gathering import each
from tidegate.lang.common.syntax import TypeName, Word
from tidegate.plan import types
from tidegate.plan.types import ArrayType, DataType, DecimalType, Schema, StructType

_SYNONYMS = {
    types.BOOLEAN: "BOOLEAN BOOL",
    types.INT: "INT INTEGER SMALLINT TINYINT BYTE INT2 INT4 INT32",
    types.BIGINT: "BIGINT LONG INT8 INT64",
    types.DOUBLE: "DOUBLE FLOAT REAL FLOAT4 FLOAT8 FLOAT32 FLOAT64",
    types.STRING: "STRING VARCHAR CHAR CHARACTER TEXT NVARCHAR JSON UUID",
    types.BLOB: "BLOB BYTES BINARY VARBINARY BYTEA",
    types.TIMESTAMP: "TIMESTAMP TIMESTAMPTZ TIMESTAMP_LTZ TIMESTAMP_NTZ DATETIME",
    types.DATE: "DATE",
    types.TIME: "TIME",
    types.INTERVAL: "INTERVAL",
}
_PRIMITIVES = {name: type_ for type_, names in _SYNONYMS.items() for name in names.split()}
_DECIMALS = ("DECIMAL", "NUMERIC", "DEC")
_PLAIN_DECIMAL = DecimalType(18, 3)


def is_type_name(name: str) -> bool:
    return name.upper() in (*_PRIMITIVES, *_DECIMALS)


def resolve_type(written: TypeName) -> DataType:
    name = written.name.upper()
    if written.element:
        return ArrayType(resolve_type(written.element))
    if written.fields:
        members = each(lambda field: (field[0].text, resolve_type(field[1])), written.fields)
        return StructType(Schema.of(members))
    if name in _PRIMITIVES:
        return _PRIMITIVES[name]
    if name in _DECIMALS:
        precision, scale, *_ = [*map(_size, written.sizes), 0, 0]
        return DecimalType(precision, scale) if written.sizes else _PLAIN_DECIMAL
    hint = did_you_mean(name, [*_PRIMITIVES, *_DECIMALS]) or (
        f"the types are {', '.join(map(str, _SYNONYMS))}, DECIMAL(p, s), ARRAY<type> "
        "and STRUCT<name type, ...>"
    )
    raise mistake("unknown-type", f"there is no type `{written.name}`", written.span, hint)


def _size(digits: Word) -> int:
    if not digits.text.isdigit() or len(digits.text) > 9:
        message = "the size of a DECIMAL must be a small whole number"
        raise mistake("bad-type", message, digits.span, "write it as in DECIMAL(10, 2)")
    return int(digits.text)
