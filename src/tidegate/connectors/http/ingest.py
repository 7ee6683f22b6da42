"""Takes what is posted to a path, and answers once the journal has it."""

import asyncio
import base64
import hmac
import zlib
from contextlib import suppress
from urllib.parse import unquote

from tidegate.connectors.http.bodies import (
    ANY_GZIP,
    MAX_BODY_BYTES,
    TOO_LARGE,
    TooManyLinesError,
    messages_in,
)
from tidegate.connectors.http.server import Reply, Request, attach, detach
from tidegate.connectors.http.settings import HttpInput
from tidegate.connectors.live import Site
from tidegate.connectors.messages import Messages
from tidegate.connectors.receiving import ReconnectingSource
from tidegate.connectors.settings import revealed, seconds

MAX_READING_BYTES = 4 * MAX_BODY_BYTES
"""How much may be on its way in at once."""
_BUSY = Reply(503, "it cannot be stored now; send it again", ((b"retry-after", b"1"),))


class IngestSource(ReconnectingSource):
    def __init__(self, settings: HttpInput, site: Site) -> None:
        super().__init__(site, settings.place)
        self._settings, self._passes = settings, _passes(settings)
        self._reading = 0

    def takes(self, path: str) -> bool:
        return self._settings.route.match(path) is not None

    async def reply(self, request: Request) -> Reply:
        if refusal := self._refusal(request):
            return refusal
        try:
            async with asyncio.timeout(seconds(self._settings.timeout)):
                body = await self._body(request)
                return body if isinstance(body, Reply) else await self._store(body, request)
        except TimeoutError:
            return _BUSY
        except TooManyLinesError as error:
            return Reply(413, str(error))

    def _receive(self) -> None:
        try:
            attach(self, self._settings, self._site.base)
            self._inlet.connected()
            self._closing.wait()
        finally:
            detach(self, self._settings)

    def _admits(self, request: Request) -> bool:
        scheme, _, proof = request.headers.get(b"authorization", b"").partition(b" ")
        shown = b"%b %b" % (scheme.title(), proof.strip())
        return not self._passes or any(hmac.compare_digest(shown, each) for each in self._passes)

    def _refusal(self, request: Request) -> Reply | None:
        if not self._admits(request):
            return Reply(
                401, "a token or a password is needed", ((b"www-authenticate", b"Bearer"),)
            )
        # Any page that is open in a browser could otherwise post to this machine.
        if not self._passes and b"origin" in request.headers:
            return Reply(403, "a web page may post only to an input that has a token")
        if request.method not in ("POST", "PUT"):
            return Reply(405, "post a message here", ((b"allow", b"POST, PUT"),))
        if int(request.headers.get(b"content-length", 0)) > MAX_BODY_BYTES:
            return Reply(413, TOO_LARGE)
        return None if self._inlet.has_room() else _BUSY

    async def _body(self, request: Request) -> bytes | Reply:
        body, more = bytearray(), True
        try:
            while more:
                event = await request.receive()
                if event["type"] != "http.request":
                    return Reply(400, "the body was cut off")
                body += (part := event.get("body", b""))
                self._reading += len(part)
                more = event.get("more_body", False)
                if len(body) > MAX_BODY_BYTES or self._reading > MAX_READING_BYTES:
                    return Reply(413, TOO_LARGE) if len(body) > MAX_BODY_BYTES else _BUSY
        finally:
            self._reading -= len(body)
        return _unpacked(bytes(body), request.headers.get(b"content-encoding", b"identity").lower())

    async def _store(self, body: bytes, request: Request) -> Reply:
        kind = request.headers.get(b"content-type", b"").decode(errors="replace").lower()
        await self._stored(messages_in(body, kind, request.path, self._settings))
        return Reply(202)

    async def _stored(self, messages: Messages) -> None:
        loop, stored = asyncio.get_running_loop(), asyncio.Event()

        def note() -> None:
            with suppress(RuntimeError):  # The server has stopped.
                loop.call_soon_threadsafe(stored.set)

        self._inlet.put(messages, note)
        await stored.wait()


def _unpacked(body: bytes, encoding: bytes) -> bytes | Reply:
    if encoding == b"identity":
        return body
    if encoding not in (b"gzip", b"deflate"):
        return Reply(415, "send it plain, or with gzip")
    unpacker = zlib.decompressobj(ANY_GZIP)
    with suppress(zlib.error):
        plain = unpacker.decompress(body, MAX_BODY_BYTES + 1)
        if len(plain) > MAX_BODY_BYTES:
            return Reply(413, TOO_LARGE)
        if unpacker.eof and not unpacker.unused_data:
            return plain
    return Reply(400, "the body is not one whole gzip stream")


def _passes(settings: HttpInput) -> list[bytes]:
    """Return the Authorization headers that let a sender in."""
    passes = [f"Bearer {settings.token.get_secret_value()}".encode()] if settings.token else []
    if password := revealed(settings.password) or unquote(settings.parts.password or ""):
        user = settings.username or unquote(settings.parts.username or "")
        passes.append(b"Basic " + base64.b64encode(f"{user}:{password}".encode()))
    return passes
