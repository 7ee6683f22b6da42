"""Which parts of a URL may be secret."""

import re
from collections.abc import Iterator
from typing import Literal

Kind = Literal["secret", "path"] | None

_URL = re.compile(r"(?is)([a-z][a-z0-9+.-]*://)(?:([^/]*)(@))?([^/?#]*[/?#]?)(.*)")
_NOTIFICATION = re.compile(r"(?is)(notify:)(.+)")
_PARAMETER = re.compile(r"(?i)((?:^|[?&])[\w.-]*(?:password|token|secret|api.?key)=)([^&#]+)")
_REFERENCE = re.compile(r"(\$\{\w+\})")
_PUNCTUATION = "/?&=#:@"


def pieces_of(url: str) -> Iterator[tuple[str, Kind]]:
    """Yield all of it in order, each piece with its kind if it must not be copied."""
    for part, kind in _parts_of(url):
        for piece in _REFERENCE.split(part):
            is_written_out = piece.strip(_PUNCTUATION) and not _REFERENCE.fullmatch(piece)
            yield piece, kind if is_written_out else None


def _parts_of(url: str) -> list[tuple[str, Kind]]:
    if notification := _NOTIFICATION.fullmatch(url):
        return [(notification[1], None), (notification[2], "secret")]
    if not (parts := _URL.fullmatch(url)):
        return [(url, None)]
    scheme, login, at, host, rest = parts.groups("")
    user, colon, password = login.partition(":")
    is_web = scheme.lower() in ("http://", "https://")
    start: list[tuple[str, Kind]] = [
        (scheme, None),
        (user, "secret" if is_web and not password else None),
        (colon, None),
        (password, "secret"),
        (at + host, None),
    ]
    if is_web:  # Nothing tells a webhook's key from the rest of its path and query.
        return [*start, (rest, "path")]
    split = enumerate(_PARAMETER.split(rest))
    return [*start, *((text, "secret" if n % 3 == 2 else None) for n, text in split)]
