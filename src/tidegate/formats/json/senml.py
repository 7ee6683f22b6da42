"""SenML packs (RFC 8428) as flat records: `name`, `time`, `value`, `unit` and so on."""

from decimal import Decimal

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
_FIRST_ABSOLUTE_TIME = 2**28


def is_pack(items: list[object]) -> bool:
    """A base name or base time, beside nothing but SenML's labels, is taken as proof."""
    first = items[0] if items else None
    if not isinstance(first, dict) or first.keys().isdisjoint(PROOFS):
        return False
    return first.keys() <= {*LONG_NAMES, *_BASES, "bver", "ut"}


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
        bases |= {label: entry[label] for label in _BASES if label in entry}
        if entry.keys() - {*_BASES, "bver"}:
            try:
                labelled = _labelled(entry, bases, now)
            except (ArithmeticError, ValueError):
                resolved.append("a SenML time or value is not a usable number")
                continue
            short = {label: labelled.get(label) for label in short_labels}
            resolved.append({LONG_NAMES[label]: value for label, value in labelled.items()} | short)
    return resolved


def _labelled(entry: Record, bases: Record, now: int | None) -> Record:
    record = {
        "n": f"{bases.get('bn', '')}{entry.get('n', '')}",
        "t": None,
        "v": None,
        "u": entry.get("u", bases.get("bu")),
    }
    seconds = Decimal(str(bases.get("bt", 0))) + Decimal(str(entry.get("t", 0)))
    # A smaller time is relative to the moment of sending, which a file does not record.
    if seconds >= _FIRST_ABSOLUTE_TIME:
        record["t"] = to_datetime(float(seconds * 1_000_000))
    elif now is not None:
        record["t"] = to_datetime(now + int(seconds * 1_000_000))
    for label in ("v", "s"):
        if entry.get(label) is not None:
            total = Decimal(str(entry[label])) + Decimal(str(bases.get(f"b{label}", 0)))
            record[label] = Number(total)
    return record | {label: entry[label] for label in ("vs", "vb", "vd") if label in entry}
