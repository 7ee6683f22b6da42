"""A service that is an HTTP endpoint: one request for each call."""

import json
import time
from dataclasses import replace
from urllib.parse import quote

import httpx

from tidegate.connectors.http.answers import answer, failure, may_pass
from tidegate.connectors.http.client import (
    LED_ELSEWHERE,
    body_of,
    client_for,
    content_type_of,
    leads_elsewhere,
)
from tidegate.connectors.http.respites import TooSoonError
from tidegate.connectors.http.settings import HttpService
from tidegate.connectors.live import Site
from tidegate.connectors.routes import Route
from tidegate.connectors.services.calls import MAX_REPLY_BYTES, CallError, Request
from tidegate.connectors.services.messages import (
    TOO_LARGE,
    filled,
    outputs_in,
    payload_of,
    values_of,
)
from tidegate.plan.names import spelling


class HttpCaller:
    def __init__(self, settings: HttpService, site: Site) -> None:
        self._settings, self._client = settings, client_for(settings, site.base)
        self._route = Route(settings.url, escape=lambda value: quote(value, safe=""))

    def call(self, request: Request) -> object:
        url = filled(self._route, values_of(request))
        if leads_elsewhere(url, self._settings.url):
            raise CallError(LED_ELSEWHERE, retry=False)
        try:
            body = self._in_its_time(httpx.URL(url), request)
        except (httpx.InvalidURL, UnicodeError):
            raise CallError("a value does not fit the URL", retry=False) from None
        except httpx.TimeoutException:
            raise TimeoutError from None
        except httpx.HTTPError as error:
            raise CallError(failure(error)) from None
        return outputs_in(body, self._settings, request)

    def close(self) -> None:
        self._client.close()

    def _in_its_time(self, url: httpx.URL, request: Request) -> bytes:
        """Sit out a short wait that the server has asked for, in place of failing."""
        try:
            return self._exchange(url, request)
        except TooSoonError as early:
            if early.seconds_left > request.timeout / 2:
                raise
            time.sleep(early.seconds_left)
            return self._exchange(url, replace(request, timeout=request.timeout / 2))

    def _exchange(self, url: httpx.URL, request: Request) -> bytes:
        deadline, method = time.monotonic() + request.timeout, self._settings.method
        payload, headers = None, {}
        if method == "GET":
            url = self._with_arguments(url, request)
        else:
            payload = payload_of(self._settings, request)
            if "content-type" not in self._client.headers:
                headers["Content-Type"] = content_type_of(self._settings.payload)
        with self._client.stream(
            method, url, content=payload, headers=headers, timeout=request.timeout
        ) as response:
            if not response.is_success:
                raise CallError(answer(response), retry=may_pass(response))
            if (body := body_of(response, MAX_REPLY_BYTES, deadline)) is None:
                raise CallError(TOO_LARGE, retry=False)
        return body

    def _with_arguments(self, url: httpx.URL, request: Request) -> httpx.URL:
        """Those that the URL does not name go in its query, and replace nothing there."""
        named = [*self._route.names, *url.params]
        rest = {
            name: value if isinstance(value, str) else json.dumps(value)
            for name, value in request.arguments.items()
            if value is not None and not spelling(name, named)
        }
        return url.copy_merge_params(rest) if rest else url
