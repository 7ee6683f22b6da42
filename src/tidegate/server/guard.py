"""What every request passes first: its host, its origin, its token and its size."""

import hmac
import ipaddress
import re
from collections.abc import Collection
from pathlib import Path

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tidegate.connectors.listening import is_loopback
from tidegate.diagnostics import Diagnostic
from tidegate.plan.names import spelling
from tidegate.server.shapes import mistake_of
from tidegate.server.tokens import Tokens

MAX_BODY_BYTES = 8 << 20
TOO_LARGE = f"the body is larger than the limit of {MAX_BODY_BYTES >> 20} MiB"

_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+))(?::\d+)?")
_INGEST = re.compile(r"/api/ingest/([^/]+)")
_POLICY = (
    "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; "
    "base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
)
_HEADERS = [
    (b"content-security-policy", _POLICY.encode()),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"no-referrer"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"cache-control", b"no-store"),
]
_SIGN_IN = Path(__file__).with_name("sign_in.html")


class Guard:
    def __init__(self, app: ASGIApp, tokens: Tokens, hosts: Collection[str], public: bool) -> None:
        """`hosts` are its names besides loopback. If `public`, it also answers to any address."""
        self._app, self._tokens, self._public = app, tokens, public
        self._hosts = {each.lower() for each in hosts}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        size = 0

        async def measured() -> Message:
            nonlocal size
            message = await receive()
            if (size := size + len(message.get("body", b""))) > MAX_BODY_BYTES:
                raise HTTPException(413, TOO_LARGE)
            return message

        async def protected(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_HEADERS]
            await send(message)

        request = Request(scope)
        refusal = self._foreign(request) or self._unknown(request)
        if not refusal and int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
            refusal = failure(413, "limit", TOO_LARGE)
        await (refusal or self._app)(scope, measured, protected)

    def _foreign(self, request: Request) -> Response | None:
        """A page elsewhere may have its own name resolve to this machine, or just post here."""
        host = request.headers.get("host", "").lower()
        if not ((found := _HOST.fullmatch(host)) and self._answers_to(found[1] or found[2])):
            hint = "to reach it by that name, start it with --allow-host NAME"
            return failure(403, "foreign-host", "the server does not answer to this Host", hint)
        for origin in request.headers.getlist("origin"):
            if origin.lower() not in (f"http://{host}", f"https://{host}"):
                return failure(403, "foreign-origin", "pages of other sites may not use the server")
        return None

    def _answers_to(self, name: str) -> bool:
        if is_loopback(name) or name in self._hosts:
            return True
        try:
            ipaddress.ip_address(name)
        except ValueError:
            return False
        return self._public

    def _unknown(self, request: Request) -> Response | None:
        path, tokens = request.scope["path"], self._tokens
        scheme, _, shown = request.headers.get("authorization", "").partition(" ")
        shown = shown.strip() if scheme.lower() == "bearer" else ""
        if path == "/health" or tokens.is_owners(shown):
            return None
        if issued := tokens.of_a_device(shown):
            found, streams = _INGEST.fullmatch(path), issued["streams"]
            if found and (streams is None or spelling(found[1], streams)):
                return None
            what = "ingest" + ("" if streams is None else f" into {', '.join(streams)}")
            return failure(403, "ingest-only", f"this token can only {what}")
        if request.method == "GET" and self._opens_the_workbench(request):
            return None
        if path in ("/", "/login"):
            refusal: Response = HTMLResponse(_SIGN_IN.read_text(encoding="utf-8"), 401)
        else:
            hint = "send it as `Authorization: Bearer TOKEN`"
            refusal = failure(401, "no-token", "the server's token is needed", hint)
        refusal.headers["www-authenticate"] = "Bearer"
        return refusal

    def _opens_the_workbench(self, request: Request) -> bool:
        path = request.scope["path"]
        if path == "/" and "token" in request.query_params:
            return self._tokens.is_owners(request.query_params["token"])
        cookie = request.cookies.get(cookie_name(self._tokens), "").encode(errors="replace")
        is_bundled = path == "/" or path.startswith("/assets/")
        return is_bundled and hmac.compare_digest(cookie, self._tokens.cookie.encode())


def cookie_name(tokens: Tokens) -> str:
    """Servers on other ports share the browser's cookies, so each has a name of its own."""
    return f"tidegate-{tokens.cookie[:8]}"


def failure(status: int, code: str, message: str, hint: str | None = None) -> Response:
    told = mistake_of(Diagnostic(code, message, hint=hint), Path("\0"))
    return JSONResponse({"diagnostics": [told]}, status)
