"""The client that polls and webhooks share. It follows no redirect."""

from pathlib import Path

import httpx

from tidegate.connectors.http.settings import HttpInput, HttpOutput
from tidegate.connectors.listening import is_loopback
from tidegate.connectors.settings import seconds
from tidegate.connectors.tls import client_context


def client_for(settings: HttpInput | HttpOutput, base: Path) -> httpx.Client:
    headers = httpx.Headers({"User-Agent": "tidegate"})
    headers.update({name: value.get_secret_value() for name, value in settings.headers.items()})
    if settings.token:
        headers["Authorization"] = f"Bearer {settings.token.get_secret_value()}"
    password = settings.password.get_secret_value() if settings.password else ""
    return httpx.Client(
        headers=headers,
        auth=(settings.username, password) if settings.username else None,
        timeout=seconds(settings.timeout),
        verify=client_context(settings, base) if settings.is_secure else False,
        trust_env=not is_loopback(settings.parts.hostname or ""),
    )


def answer(response: httpx.Response) -> str:
    return f"the answer was {response.status_code} {response.reason_phrase}".strip()


def failure(error: httpx.HTTPError) -> str:
    """A protocol error can quote a header."""
    is_plain = isinstance(error, httpx.NetworkError | httpx.TimeoutException)
    return (str(error) if is_plain else "") or type(error).__name__
