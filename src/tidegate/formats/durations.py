"""Lengths of time as people write them in settings: `10 s`, `5 min`, `1 hr 30 min`."""

import re
from fractions import Fraction

from tidegate.diagnostics import did_you_mean, mistake

_SECOND = 1_000_000
_SPELLINGS = {
    1: "us µs microsecond microseconds",
    1000: "ms msec millisecond milliseconds",
    _SECOND: "s sec secs second seconds",
    60 * _SECOND: "m min mins minute minutes",
    3600 * _SECOND: "h hr hrs hour hours",
    86_400 * _SECOND: "d day days",
    604_800 * _SECOND: "w wk week weeks",
}
_UNITS = {name: length for length, names in _SPELLINGS.items() for name in names.split()}
_TERM = r"(\d{1,18}(?:\.\d{1,18})?)\s*([^\W\d]+)\s*"
_EXAMPLES = 'write a number and a unit, such as "10 s", "5 min" or "2 hr"'
MAX_YEARS = 10_000


def parse_duration(text: str) -> int:
    """Return the length in microseconds."""
    written = text.strip().lower()
    if written == "0":
        return 0
    if not re.fullmatch(f"(?:{_TERM})+", written):
        raise mistake("bad-duration", f"`{text}` is not a length of time", hint=_EXAMPLES)
    total = Fraction()
    for number, unit in re.findall(_TERM, written):
        if unit not in _UNITS:
            hint = did_you_mean(unit, _UNITS) or _EXAMPLES
            raise mistake("bad-duration", f"`{unit}` is not a unit of time", hint=hint)
        total += Fraction(number) * _UNITS[unit]
    if total > MAX_YEARS * 366 * _UNITS["day"]:
        raise mistake("bad-duration", f"`{text}` is over the limit of {MAX_YEARS:,} years")
    return round(total)
