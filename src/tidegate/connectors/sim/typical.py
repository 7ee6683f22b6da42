"""What a value is usually like, going by its name."""

import re
from collections.abc import Sequence
from datetime import time

from tidegate.connectors.sim.settings import Signal

_AFTERNOON, _NIGHT = time(14), time(4)

_NUMBERS = {
    "temp(erature)?|celsius|degrees": Signal(low=18, high=24, peak=_AFTERNOON),
    "humidity|rh|moisture": Signal(low=35, high=60, peak=_NIGHT),
    "co2": Signal(low=420, high=1100, peak=_AFTERNOON),
    "pollution|co|pm[0-9]*": Signal(low=2, high=35, peak=time(17)),
    "pressure": Signal(low=1005, high=1020, hold="12 hr"),
    "lux|illuminance|light": Signal(low=0, high=800, peak=time(13)),
    "battery|charge": Signal(low=70, high=100, noise=0, hold="30 days"),
    "volts?|voltage": Signal(low=227, high=233, peak=_NIGHT),
    "kwh|energy|meter|odometer|total|counter": Signal(low=0.2, high=2, counter=True),
    "power|watts?": Signal(low=150, high=1800, peak=time(18)),
    "kw": Signal(low=2, high=40, peak=_AFTERNOON),
    "ms|latency": Signal(low=200, high=2500, peak=_AFTERNOON),
    "lat|latitude": Signal(low=51.4, high=51.6, noise=0),
    "lon|lng|longitude": Signal(low=-0.3, high=0.1, noise=0),
}
_TRUTHS = {
    "presence|occupied|occupancy": Signal(low=0.1, high=0.9, peak=time(13), hold="90 min"),
    "motion|moving": Signal(low=0.02, high=0.5, peak=_AFTERNOON, hold="5 min"),
    "open|door|contact": Signal(low=0.01, high=0.15, peak=_AFTERNOON, hold="2 min"),
    "alarm|fault|error|leak|smoke|fire": Signal(low=0.005, high=0.005, hold="10 min"),
    "online|connected|ok|healthy": Signal(low=0.99, high=0.99),
}
_TEXTS = {
    "time|eta|at|timestamp": Signal(ahead="30 min"),
    "state|status|mode": Signal(values=["ON", "OFF"]),
}
_USUAL = {
    "number": (_NUMBERS, Signal(low=0, high=100, peak=_AFTERNOON, hold="1 hr")),
    "truth": (_TRUTHS, Signal(low=0.3, high=0.7, peak=_AFTERNOON, hold="30 min")),
    "text": (_TEXTS, Signal(hold="30 min")),
}


def words_of(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+[0-9]*|[A-Z]+[0-9]*(?![a-z])", name)]


def typical(kind: str, names: Sequence[str], given: Signal) -> Signal:
    """Fill in what was not given, by the first of the names that is known."""
    table, usual = _USUAL[kind]
    words = (word for name in names for word in reversed(words_of(name)))
    known = (table[key] for word in words for key in table if re.fullmatch(key, word))
    for layer in (next(known, usual), given):
        usual = usual.model_copy(
            update={key: getattr(layer, key) for key in layer.model_fields_set}
        )
    return usual
