"""How an input writes its numbers and times."""

from dataclasses import field

from tidegate.frozen import frozen


@frozen
class Notation:
    """The marks inside numbers. One that is None is not known."""

    decimal: str | None = None
    thousands: str | None = None
    localized: bool = False
    """Whether numbers may have a decimal comma or grouped digits at all."""


@frozen
class Style:
    zone: str
    time_format: str | None = None
    day_first: bool | None = None
    notation: Notation = field(default_factory=Notation)
