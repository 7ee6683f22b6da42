"""Values of each type, with their extremes."""

from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

from tidegate.plan import types

TEXTS = [
    "",
    " a ",
    "a",
    "ab",
    "abab",
    "a,b,",
    "%",
    "_b",
    "\\",
    "$1",
    "é",
    "日本語",
    "😀x",
    "a\nb",
    "12",
]
TEXTS += ["-1.5", "ff", "(", '{"a":[1,null]}', "2024-03-31 02:30:00", "true"]


def seeded(examples):
    return settings(
        max_examples=examples,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )


def integers(bits):
    most = 2 ** (bits - 1)
    extremes = st.sampled_from([-most, -most + 1, most - 1, 2 ** (bits // 2)])
    return st.integers(-5, 5) | extremes | st.integers(-most, most - 1)


def values(type_):
    """Return a strategy for the values of a type, NULL included."""
    if isinstance(type_, types.DecimalType):
        most = 10**type_.precision - 1
        units = st.integers(-most, most) | st.sampled_from([0, 5, -25, most, -most])
        known = units.map(lambda count: Decimal(f"{count}e-{type_.scale}"))
    elif isinstance(type_, types.ArrayType):
        known = st.lists(values(type_.element), max_size=3)
    elif isinstance(type_, types.StructType):
        known = st.fixed_dictionaries({field.name: values(field.type) for field in type_.fields})
    else:
        known = _PRIMITIVES[type_]
    return st.integers(0, 6).flatmap(lambda n: st.none() if n == 6 else known)


_PRIMITIVES = {
    types.JSON: st.sampled_from(["{}", '{"a":[1,null]}', "12", '"ab"', "true"]),
    types.NULL: st.none(),
    types.BOOLEAN: st.booleans(),
    types.INT: integers(32),
    types.BIGINT: integers(64),
    types.DOUBLE: st.integers(-40, 40).map(lambda n: n / 10) | st.floats(),
    types.STRING: st.sampled_from(TEXTS) | st.text(max_size=4),
    types.BLOB: st.binary(max_size=4),
    types.TIMESTAMP: st.datetimes(
        datetime(200, 1, 1), datetime(9800, 1, 1), timezones=st.just(UTC)
    ),
    types.DATE: st.dates(date(200, 1, 1), date(9800, 1, 1)),
    types.TIME: st.times(),
    types.INTERVAL: st.timedeltas(timedelta(-3), timedelta(3))
    | st.timedeltas(timedelta(-(10**8)), timedelta(10**8)),
}
