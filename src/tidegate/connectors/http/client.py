"""The client that polls, webhooks and calls share. It follows no redirect."""

import re
import time
import zlib
from contextlib import suppress
from pathlib import Path

import httpx

from tidegate.connectors.http.bodies import ANY_GZIP
from tidegate.connectors.http.respites import Respites
from tidegate.connectors.http.settings import HttpInput, HttpOutput, HttpService
from tidegate.connectors.listening import allow_many_sockets, is_loopback
from tidegate.connectors.settings import revealed, seconds
from tidegate.connectors.tls import context_if_secure

LED_ELSEWHERE = "a value would lead the URL somewhere else"
_DOT_SEGMENT = re.compile(r"/\.\.?(?=[/?#]|$)")


def client_for(settings: HttpInput | HttpOutput | HttpService, base: Path) -> httpx.Client:
    allow_many_sockets()
    headers = httpx.Headers({"User-Agent": "tidegate", "Accept-Encoding": "gzip"})
    headers.update({name: value.get_secret_value() for name, value in settings.headers.items()})
    if settings.token:
        headers["Authorization"] = f"Bearer {settings.token.get_secret_value()}"
    respites = Respites()
    return httpx.Client(
        headers=headers,
        auth=(settings.username, revealed(settings.password) or "") if settings.username else None,
        timeout=seconds(settings.timeout),
        limits=httpx.Limits(max_connections=None, max_keepalive_connections=20),
        verify=context_if_secure(settings, base) or False,
        event_hooks={"request": [respites.before], "response": [respites.after]},
        trust_env=not is_loopback(settings.parts.hostname or ""),
    )


def leads_elsewhere(url: str, template: str) -> bool:
    """Whether values, though percent-encoded, have changed more than their own places."""
    host = url.split("/")[2].rpartition("@")[2]
    return "%" in host or _DOT_SEGMENT.findall(url) != _DOT_SEGMENT.findall(template)


def content_type_of(template: object, format_: str | None = None) -> str:
    if isinstance(template, str):
        is_json = re.match(r'\s*(?:\{\s*"|\[)', template) is not None
    else:
        is_json = template is not None or format_ not in ("csv", "bare")
    return "application/json" if is_json else "text/plain; charset=utf-8"


def body_of(response: httpx.Response, most: int, deadline: float) -> bytes | None:
    """Return None for one that has more than `most` bytes, without reading the rest."""
    body = bytearray()
    for part in response.iter_raw():  # httpx would unpack it with no bound.
        body += part
        if len(body) > most:
            return None
        if time.monotonic() > deadline:
            raise TimeoutError("the answer did not end in time")
    plain = bytes(body)
    for encoding in response.headers.get_list("content-encoding", split_commas=True):
        is_packed = plain and encoding.lower() in ("gzip", "deflate")
        if is_packed and len(plain := _unpacked(plain, most + 1)) > most:
            return None
    return plain


def _unpacked(body: bytes, most: int) -> bytes:
    for form in (ANY_GZIP, -zlib.MAX_WBITS):  # Some servers leave out the header of `deflate`.
        with suppress(zlib.error):
            return zlib.decompressobj(form).decompress(body, most)
    raise httpx.DecodingError("the answer cannot be unpacked")
