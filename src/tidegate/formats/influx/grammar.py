"""The line protocol as patterns that Python and Polars read alike."""

import re

LONGEST_STRING = 64 << 10
"""InfluxDB's own limit. One that spans lines is looked for no further back."""

_ESCAPED = r"\\+[^\\\n]"
NAME = rf"(?:[^\\, \n]|{_ESCAPED})+"
KEY = rf"(?:[^\\, =\n]|{_ESCAPED})+"
_OPEN_STRING = r'"(?:[^"\\]|\\(?s:.))*'
_NUMBER = r"-?[0-9]+i|[0-9]+u|-?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_TRUTH = "true|True|TRUE|false|False|FALSE|[tTfF]"
TAG = f",{KEY}={KEY}"
FIELD = f'{KEY}=(?:{_OPEN_STRING}"|{_NUMBER}|{_TRUTH})'
SERIES = rf"[ \t]*(?:[^\\, \t\n#]|{_ESCAPED})(?:{NAME})?(?:{TAG})*"
FIELDS = f"{FIELD}(?:,{FIELD})*"
POINT = rf"{SERIES} +{FIELDS}(?: +-?[0-9]+)?[ \t\r]*"
RECORD = rf"{POINT}\n|[^\n]*\n"
"""A string may hold line breaks, but only in a point that is whole. Any other line stands alone."""
NO_RECORD = r"^\s*(?:#|CREATE DATABASE |$)"
"""A blank line, a comment, or the statement at the top of InfluxDB's exports."""

_FIRST_POINT = rf"(?:[ \t\r]*(?:(?:#|CREATE DATABASE ).*)?\n)*+{POINT}(?:\n|\Z)".encode()
_UNFINISHED = rf"(?m)^{SERIES} +(?:{FIELD},)*{KEY}={_OPEN_STRING}\Z".encode()


def starts_with_a_point(head: bytes) -> bool:
    return re.match(_FIRST_POINT, head) is not None


def after_last_point(data: bytes) -> int:
    """Return where the whole records end."""
    end = data.rfind(b"\n") + 1
    start = max(end - LONGEST_STRING, 0)
    unfinished = data.find(b'"', start, end) >= 0 and re.compile(_UNFINISHED).search(
        data, start, end
    )
    return unfinished.start() if unfinished else end
