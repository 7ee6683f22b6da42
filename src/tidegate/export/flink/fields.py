"""Converts the text of a field, since Flink's own readers take 21.5 for 21 and `yes` for false."""

import polars as pl

from tidegate.dialects.dialect import FLINK
from tidegate.dialects.expressions import Printer
from tidegate.formats.settings import EPOCH_UNITS
from tidegate.frozen import frozen
from tidegate.functions.casts import cast
from tidegate.functions.literals import text
from tidegate.functions.sql.texts import NUMBER
from tidegate.functions.times.formats import java_format
from tidegate.plan import types
from tidegate.plan.expressions import Column
from tidegate.plan.types import DataType, Field

_OFFSET = "Z|[-+][0-9][0-9]:[0-9][0-9]"
_DAY = "[0-9]{4}-[0-9]{2}-[0-9]{2}"
_CLOCK = r"[0-9:]{5}(?::[0-9]{2}(?:\.(?:[0-9]{1,3}|[0-9]{3}000))?)?"
_ISO = f"{_DAY}(?:[T ]{_CLOCK}(?:{_OFFSET})?)?"
_ISO_PATTERN = "yyyy-MM-dd[['T'][ ]HH:mm[:ss[.SSS[000]][.SS][.S]]][XXX]"
_WHOLE = r"[-+]?[0-9]+(?:\.0*)?"
_NATIVE_LEAVES = {types.STRING, types.DOUBLE, types.BOOLEAN, types.INT, types.BIGINT}


@frozen
class Conversion:
    sql: str
    """Gives NULL for a text that it cannot read."""
    takes: str | None = None
    """A pattern that every text which it can read matches."""


def is_nested(type_: DataType) -> bool:
    return isinstance(type_, types.ArrayType | types.StructType)


def declared_type(field: Field) -> str:
    """Return the type with which a table declares a field of JSON or CSV."""
    if not is_nested(field.type):
        return "STRING"
    if not types.leaves(field.type) <= _NATIVE_LEAVES:
        raise FLINK.refusal(f"reading `{field.name}`, which is {field.type}")
    return FLINK.type(field.type)


def conversion(
    field: Field, given: str, zone: str, time_format: str | None, sample: pl.Series | None
) -> Conversion:
    """`given` is the SQL of the text. The `sample` of a file shows how it writes its times."""
    type_ = field.type
    if type_ in (types.STRING, types.JSON) or is_nested(type_):
        return Conversion(given)
    if type_ == types.TIMESTAMP:
        return _time(given, zone, time_format, sample)
    if type_ == types.DATE and not time_format:
        return Conversion(f"TRY_CAST(REGEXP_EXTRACT({given}, '^{_DAY}$', 0) AS DATE)", _DAY)
    if type_ == types.DOUBLE:
        number = f"REGEXP_EXTRACT(TRIM({given}), {FLINK.text(f'^{NUMBER}$')}, 0)"
        return Conversion(f"CAST({number} AS DOUBLE)", f" *{NUMBER} *")
    if not types.is_numeric(type_) and type_ != types.BOOLEAN:
        raise FLINK.refusal(f"reading `{field.name}`, which is {type_}", hint="read it as STRING")
    converted = cast(Column("text", types.STRING), type_, safe=True)
    takes = _WHOLE if types.is_integer(type_) else NUMBER if type_ != types.BOOLEAN else r"\w+"
    return Conversion(Printer(FLINK, zone, {"text": given}).value(converted), rf"\s*{takes}\s*")


def _time(given: str, zone: str, time_format: str | None, sample: pl.Series | None) -> Conversion:
    zone = FLINK.text(FLINK.zone(zone))
    if time_format and time_format not in ("epoch_s", "epoch_ms"):
        is_written = time_format not in EPOCH_UNITS and "%Y" in time_format
        pattern = is_written and java_format(text(time_format), numbers_only=True)
        if not pattern or "SSSS" in pattern:
            raise FLINK.refusal(f'the time_format "{time_format}"')
        loose = pattern.replace("dd", "d").replace("MM", "M").replace("HH", "H")
        pattern = pattern if pattern.replace(" ", "").isalpha() else loose
        return Conversion(f"TO_TIMESTAMP_LTZ({given}, {FLINK.text(pattern)}, {zone})")
    count = f"TRY_CAST(REGEXP_EXTRACT({given}, '^[0-9]+$', 0) AS BIGINT)"
    seconds, millis = (
        f"WHEN {count} < 1E11 THEN {count} * 1000",
        f"WHEN {count} < 1E14 THEN {count}",
    )
    units = {"epoch_s": seconds, "epoch_ms": millis}.get(time_format or "", f"{seconds} {millis}")
    digits = "[0-9]{1,14}" if time_format else "[0-9]{1,7}|[0-9]{9,14}"
    epoch = Conversion(f"TO_TIMESTAMP_LTZ(CASE {units} END, 3)", digits)
    # The parser itself would take 31 February for the last day of that month.
    offset = f"COALESCE(REGEXP_EXTRACT({given}, '({_OFFSET})$', 1), {zone})"
    checked = f"CASE WHEN TRY_CAST(LEFT({given}, 10) AS DATE) IS NOT NULL THEN {given} END"
    iso = Conversion(f"TO_TIMESTAMP_LTZ({checked}, {FLINK.text(_ISO_PATTERN)}, {offset})", _ISO)
    for only in (iso, epoch):
        if sample is not None and len(sample) and sample.str.contains(f"^(?:{only.takes})$").all():
            return only
    return Conversion(f"COALESCE({iso.sql}, {epoch.sql})", f"{iso.takes}|{epoch.takes}")
