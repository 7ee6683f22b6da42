"""SenML packs (RFC 8428) as flat records: `name`, `time`, `value`, `unit` and so on."""

from decimal import Decimal
from functools import lru_cache

from tidegate.formats.json.objects import Record
from tidegate.formats.json.values import Number
from tidegate.plan.datetimes import to_datetime

LONG_NAMES = {
    "n": "name",
    "t": "time",
    "v": "value",
    "u": "unit",
    "vs": "string_value",
    "vb": "boolean_value",
    "vd": "data_value",
    "s": "sum",
}

PROOFS = ("bn", "bt")
_BASES = ("bn", "bt", "bu", "bv", "bs")
_OF_THE_PACK = frozenset({*_BASES, "bver"})
_FIRST_ABSOLUTE_TIME = 2**28


def is_pack(items: list[object]) -> bool:
    """A base name or base time, beside nothing but SenML's labels, is taken as proof."""
    first = items[0] if items else None
    if not isinstance(first, dict) or first.keys().isdisjoint(PROOFS):
        return False
    return first.keys() <= {*LONG_NAMES, *_OF_THE_PACK, "ut"}


def resolve(
    pack: list[object], short_labels: frozenset[str], now: int | None
) -> list[Record | str]:
    """Return a record, or what is wrong, for each entry that has a value.

    Those of `short_labels` are kept beside their long names. `now` is when the pack arrived.
    """
    bases: Record = {}
    resolved: list[Record | str] = []
    for entry in pack:
        if not isinstance(entry, dict):
            resolved.append("a SenML record must be an object")
            continue
        if not _OF_THE_PACK.isdisjoint(entry):
            bases |= {label: entry[label] for label in _BASES if label in entry}
        if _OF_THE_PACK.issuperset(entry):
            continue
        try:
            record = _record(entry, bases, now)
        except (ArithmeticError, ValueError):
            resolved.append("a SenML time or value is not a usable number")
            continue
        for label in short_labels:
            record[label] = record.get(LONG_NAMES[label])
        resolved.append(record)
    return resolved


def _record(entry: Record, bases: Record, now: int | None) -> Record:
    value, total = entry.get("v"), entry.get("s")
    record = {
        "name": f"{bases.get('bn', '')}{entry.get('n', '')}",
        "time": _time(str(bases.get("bt", 0)), str(entry.get("t", 0)), now),
        "value": None if value is None else _added(value, bases.get("bv")),
        "unit": entry.get("u", bases.get("bu")),
    }
    if total is not None:
        record["sum"] = _added(total, bases.get("bs"))
    for label in ("vs", "vb", "vd"):
        if label in entry:
            record[LONG_NAMES[label]] = entry[label]
    return record


@lru_cache(64)  # The entries of a pack mostly share a few times.
def _time(base: str, offset: str, now: int | None) -> str | None:
    seconds = Decimal(base) + Decimal(offset)
    # A smaller time is relative to the moment of sending, which a file does not record.
    if seconds >= _FIRST_ABSOLUTE_TIME:
        return to_datetime(float(seconds * 1_000_000)).isoformat()
    return None if now is None else to_datetime(now + int(seconds * 1_000_000)).isoformat()


def _added(value: object, base: object) -> Number:
    if base is None and isinstance(value, Number):
        return value
    return Number(Decimal(str(value)) + Decimal(str(0 if base is None else base)))
