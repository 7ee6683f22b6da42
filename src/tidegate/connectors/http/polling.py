"""Fetches a URL at a steady rate. Each answer is a message, or several lines of them."""

import time

import httpx

from tidegate.connectors.failures import DeniedError
from tidegate.connectors.http.answers import answer, failure
from tidegate.connectors.http.bodies import (
    MAX_BODY_BYTES,
    TOO_LARGE,
    TooManyLinesError,
    messages_in,
)
from tidegate.connectors.http.client import body_of, client_for
from tidegate.connectors.http.settings import HttpInput
from tidegate.connectors.live import Site
from tidegate.connectors.messages import Messages
from tidegate.connectors.receiving import ReconnectingSource
from tidegate.connectors.settings import seconds
from tidegate.connectors.tls import denial

_LONGEST_RETRY = 30.0


class FetchingSource(ReconnectingSource):
    def __init__(self, settings: HttpInput, site: Site) -> None:
        super().__init__(site, settings.place)
        self._settings, self._client = settings, client_for(settings, site.base)
        self._period, self._due = seconds(settings.poll or ""), time.monotonic()

    def close(self) -> None:
        super().close()
        self._client.close()

    def _receive(self) -> None:
        is_connected = False
        while (
            not self._closing.wait(max(self._due - time.monotonic(), 0)) and self._wait_for_room()
        ):
            began = max(self._due, time.monotonic() - self._period)
            self._due = time.monotonic() + min(self._period, _LONGEST_RETRY)
            messages = self._fetch()
            self._due = began + self._period
            if not is_connected:
                is_connected = True
                self._inlet.connected()
            if messages:
                self._inlet.put(messages)

    def _fetch(self) -> Messages | None:
        deadline = time.monotonic() + seconds(self._settings.timeout)
        try:
            with self._client.stream("GET", self._settings.url) as response:
                if response.status_code in (httpx.codes.UNAUTHORIZED, httpx.codes.FORBIDDEN):
                    hint = "check `token`, or `username` and `password`"
                    raise DeniedError(f"{self._place}: {answer(response)}", hint)
                if not response.is_success:
                    raise ConnectionError(answer(response))
                if (body := body_of(response, MAX_BODY_BYTES, deadline)) is None:
                    raise ConnectionError(TOO_LARGE)
        except httpx.HTTPError as error:
            raise denial(error, self._place) or ConnectionError(failure(error)) from None
        kind, path = response.headers.get("content-type", ""), self._settings.parts.path
        try:
            return messages_in(body, kind, path, self._settings) if body else None
        except TooManyLinesError as error:
            raise ConnectionError(str(error)) from None
