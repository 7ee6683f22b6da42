"""One HTTP server for each address, which all the inputs that listen there share."""

from __future__ import annotations

import asyncio
import ssl
import threading
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from typing import Any, Protocol

import uvicorn
from uvicorn.protocols.http.auto import AutoHTTPProtocol

from tidegate.connectors.failures import DeniedError
from tidegate.connectors.http.settings import HttpInput
from tidegate.connectors.listening import listen
from tidegate.connectors.settings import revealed
from tidegate.connectors.tls import certificate_paths
from tidegate.frozen import frozen

MAX_CONNECTIONS = 1024
MAX_SILENT_SECONDS = 10
_CLOSING_TIME = 2


@frozen
class Request:
    method: str
    path: str
    headers: Mapping[bytes, bytes]
    receive: Callable[[], Awaitable[Mapping[str, Any]]]
    query: str = ""


@frozen
class Reply:
    status: int
    text: str = ""
    headers: tuple[tuple[bytes, bytes], ...] = ()


class Endpoint(Protocol):
    def takes(self, path: str) -> bool: ...

    async def reply(self, request: Request) -> Reply: ...


class _ImpatientProtocol(AutoHTTPProtocol):  # type: ignore[misc,valid-type]
    """uvicorn waits for ever for a first request, so silent clients would keep all others out."""

    def connection_made(self, transport: asyncio.Transport) -> None:
        super().connection_made(transport)
        self._patience = self.loop.call_later(MAX_SILENT_SECONDS, self._close_if_silent)

    def _close_if_silent(self) -> None:
        if self.cycle is None:
            self.transport.close()

    def connection_lost(self, error: Exception | None) -> None:
        self._patience.cancel()
        super().connection_lost(error)


def quiet_config(app: Callable[..., Any], **tls: Any) -> uvicorn.Config:
    """It logs no request, whose path may hold a token, and believes no proxy's headers."""
    return uvicorn.Config(
        app,
        interface="asgi3",
        http=_ImpatientProtocol,
        lifespan="off",
        ws="none",
        log_config=None,
        log_level="critical",
        access_log=False,
        server_header=False,
        proxy_headers=False,
        limit_concurrency=MAX_CONNECTIONS,
        timeout_graceful_shutdown=_CLOSING_TIME,
        **tls,
    )


class Server:
    def __init__(self, place: tuple[str, int], tls: Mapping[str, Any]) -> None:
        self.tls = tls
        self.endpoints: tuple[Endpoint, ...] = ()
        config = quiet_config(self._serve, **tls)
        try:
            config.load()
        except OSError as error:
            hint = "each must be in PEM form, and a locked key needs `key_password`"
            raise DeniedError(f"the certificate cannot be loaded: {error}", hint) from None
        self._uvicorn = uvicorn.Server(config)
        self._thread = threading.Thread(
            target=self._uvicorn.run, args=[[listen(*place)]], name="http input", daemon=True
        )
        self._thread.start()

    def stop(self) -> None:
        self._uvicorn.should_exit = True
        self._thread.join(2 * _CLOSING_TIME)

    async def _serve(self, scope: Mapping[str, Any], receive: Any, send: Any) -> None:
        path = scope["raw_path"].decode(errors="replace").rstrip("/")
        query = scope["query_string"].decode(errors="replace")
        request = Request(scope["method"], path, dict(scope["headers"]), receive, query)
        endpoint = next((each for each in self.endpoints if each.takes(path)), None)
        reply = await endpoint.reply(request) if endpoint else Reply(404, "no input has this path")
        body = f"{reply.text}\n".encode() if reply.text else b""
        headers = [(b"content-type", b"text/plain"), (b"content-length", b"%d" % len(body))]
        start = {"status": reply.status, "headers": [*headers, *reply.headers]}
        await send({"type": "http.response.start", **start})
        await send({"type": "http.response.body", "body": body})


_servers: dict[tuple[str, int], Server] = {}
_changing = threading.Lock()


def attach(endpoint: Endpoint, settings: HttpInput, base: Path) -> None:
    place, tls = _place(settings), _tls(settings, base)
    with _changing:
        server = _servers[place] = _servers.get(place) or Server(place, tls)
        if server.tls != tls:
            message = f"another input listens on {settings.place} with other certificates"
            raise DeniedError(message, "give both the same, or each a port")
        server.endpoints += (endpoint,)


def detach(endpoint: Endpoint, settings: HttpInput) -> None:
    with _changing:
        if server := _servers.get(_place(settings)):
            server.endpoints = tuple(each for each in server.endpoints if each is not endpoint)
            if not server.endpoints:
                _servers.pop(_place(settings)).stop()


def _place(settings: HttpInput) -> tuple[str, int]:
    return settings.parts.hostname or "", settings.parts.port or (443 if settings.is_secure else 80)


def _tls(settings: HttpInput, base: Path) -> dict[str, Any]:
    if not settings.is_secure:
        return {}
    paths = certificate_paths(settings, base)
    password = revealed(settings.key_password) or "none"
    return {
        "ssl_certfile": paths["cert_file"],
        "ssl_keyfile": paths.get("key_file"),
        "ssl_keyfile_password": password,
        "ssl_ca_certs": paths.get("ca_file"),
        "ssl_cert_reqs": ssl.CERT_REQUIRED if "ca_file" in paths else ssl.CERT_NONE,
    }
