"""Between instants, which count microseconds since 1970, and Python's datetimes."""

from datetime import UTC, datetime, timedelta

_EPOCH, _MICROSECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(microseconds=1)


def to_datetime(instant: float) -> datetime:
    return _EPOCH + timedelta(microseconds=instant)


def to_instant(moment: datetime) -> int:
    return (moment - _EPOCH) // _MICROSECOND
