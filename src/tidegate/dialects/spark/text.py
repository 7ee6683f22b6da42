"""Lays SQL out as a person would."""

from collections.abc import Container, Iterable, Sequence

from tidegate.dialects.dialect import SPARK
from tidegate.plan.nodes import SortKey
from tidegate.plan.windows import DAY, HOUR, MILLISECOND, MINUTE, SECOND

_WIDTH = 88
_UNITS = {"day": DAY, "hour": HOUR, "minute": MINUTE, "second": SECOND, "millisecond": MILLISECOND}

name = SPARK.identifier


def select(items: Sequence[str], source: str, *clauses: str | None) -> str:
    return "\n".join([listed("SELECT", items), f"FROM {source}", *filter(None, clauses)])


def listed(keyword: str, items: Sequence[str]) -> str:
    line = f"{keyword} {', '.join(items)}"
    return line if len(line) <= _WIDTH else keyword + "\n" + indented(",\n".join(items))


def indented(sql: str, margin: str = "  ") -> str:
    """`textwrap` would also break at a separator of lines that is inside a constant."""
    return margin + sql.replace("\n", "\n" + margin)


def with_stages(stages: Sequence[tuple[str, str]], result: str) -> str:
    if not stages:
        return result
    parts = ",\n".join(f"{called} AS (\n{indented(sql)}\n)" for called, sql in stages)
    return f"WITH {parts}\n{result}"


def aliased(sql: str, column: str) -> str:
    return sql if sql == name(column) else f"{sql} AS {name(column)}"


def sort_keys(order: Iterable[SortKey]) -> list[str]:
    """Spark puts NULLs first when it ascends, and last when it descends."""
    return [
        name(key.column)
        + " DESC" * key.descending
        + ("" if key.nulls_first != key.descending else f" NULLS {_end(key)}")
        for key in order
    ]


def _end(key: SortKey) -> str:
    return "FIRST" if key.nulls_first else "LAST"


def rising(order: Sequence[SortKey], never_null: Container[str]) -> str | None:
    """Return one value that sorts as all the keys do, unless one of them descends."""
    if any(key.descending for key in order):
        return None
    parts = []
    for key in order:
        if not (key.nulls_first or key.column in never_null):
            parts.append(f"{name(key.column)} IS NULL")
        parts.append(name(key.column))
    return f"struct({', '.join(parts)})" if len(parts) > 1 else next(iter(parts), "0")


def over(keys: Iterable[str], order: Iterable[SortKey] = (), frame: str = "") -> str:
    partition, ordering = ", ".join(map(name, keys)), ", ".join(sort_keys(order))
    parts = [partition and f"PARTITION BY {partition}", ordering and f"ORDER BY {ordering}", frame]
    return f"OVER ({' '.join(filter(None, parts))})"


def plus(sql: str, number: int) -> str:
    return f"{sql} {'-' if number < 0 else '+'} {abs(number)}L" if number else sql


def micros(time: str) -> str:
    return f"unix_micros({time})"


def later(time: str, length: int) -> str:
    """Adding an INTERVAL would follow the session's clocks, on which a day may have 23 hours."""
    return f"timestamp_micros({plus(micros(time), length)})" if length else time


def duration(length: int) -> str:
    """Spell a length of time as Spark's windows and watermarks take it."""
    if not length:
        return "0 seconds"
    unit, size = next(((u, n) for u, n in _UNITS.items() if not length % n), ("microsecond", 1))
    return f"{length // size} {unit}{'s' * (length != size)}"
