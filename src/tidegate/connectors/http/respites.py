"""Leaves a URL alone for as long as its server has asked, with Retry-After."""

import time
from email.utils import mktime_tz, parsedate_tz

import httpx

from tidegate.connectors.http.answers import answer

LONGEST_RESPITE = 3600.0

_ASKING = (httpx.codes.TOO_MANY_REQUESTS, httpx.codes.SERVICE_UNAVAILABLE)


class TooSoonError(httpx.NetworkError):
    """It has the words of the answer that asked for the wait."""

    def __init__(self, said: str, seconds_left: float) -> None:
        super().__init__(said)
        self.seconds_left = seconds_left


class Respites:
    """The hooks of one client. Other URLs are still asked, since each may be another device."""

    def __init__(self) -> None:
        self._until: dict[httpx.URL, tuple[float, str]] = {}

    def before(self, request: httpx.Request) -> None:
        if self._until and (respite := self._until.get(request.url)):
            until, said = respite
            if (left := until - time.monotonic()) > 0:
                raise TooSoonError(said, left)

    def after(self, response: httpx.Response) -> None:
        if response.status_code in _ASKING and (wait := _asked_wait(response.headers)) > 0:
            now = time.monotonic()
            running = {url: each for url, each in self._until.copy().items() if each[0] > now}
            until = now + min(wait, LONGEST_RESPITE)
            self._until = running | {response.request.url: (until, answer(response))}


def _asked_wait(headers: httpx.Headers) -> float:
    """It is in seconds, or a date by the server's clock."""
    asked = headers.get("retry-after", "")
    try:
        if (date := parsedate_tz(asked)) is None:
            return float(asked)
        sent = parsedate_tz(headers.get("date", ""))
        return mktime_tz(date) - (mktime_tz(sent) if sent else time.time())
    except (ValueError, OverflowError):
        return 0
