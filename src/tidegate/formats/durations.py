"""Lengths of time as people write them in settings: `10 s`, `5 min`, `1 hr 30 min`."""

from tidegate.diagnostics import ProgramError, mistake
from tidegate.functions.times.intervals import read_interval

_EXAMPLES = 'write a number and a unit, such as "10 s", "5 min" or "2 hr"'


def parse_duration(text: str) -> int:
    """Return the length in microseconds."""
    if text.strip() == "0":
        return 0
    message, hint = f"`{text}` is not a length of time", _EXAMPLES
    try:
        months, length = read_interval(text, None, None, None)
        if not months and length >= 0:
            return length
    except ProgramError as error:
        if (cause := error.diagnostics[0]).code != "bad-interval":
            message, hint = cause.message, cause.hint or hint
    raise mistake("bad-duration", message, hint=hint)
