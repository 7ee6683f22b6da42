"""Sends each row as one request, with its id as the Idempotency-Key."""

from collections.abc import Callable
from urllib.parse import quote

import httpx

from tidegate.connectors.http.client import (
    LED_ELSEWHERE,
    answer,
    client_for,
    content_type_of,
    failure,
    leads_elsewhere,
)
from tidegate.connectors.http.settings import HttpOutput
from tidegate.connectors.live import Site, UnavailableError
from tidegate.connectors.messages import Parcel
from tidegate.connectors.routes import Route
from tidegate.connectors.singly import SinglySink
from tidegate.plan.types import Schema

_MAY_PASS = (401, 403, 407, 408, 425, 429)
"""With these, as with a fault of the server, the row itself may be in order."""


class WebhookSink(SinglySink):
    def __init__(self, settings: HttpOutput, schema: Schema, site: Site) -> None:
        super().__init__()
        self._settings, self._client = settings, client_for(settings, site.base)
        route = Route(settings.url, escape=lambda value: quote(value, safe=""))
        self._urls = route.bound(schema, "the URL")

    def close(self) -> None:
        self._client.close()

    def _sender(self, parcel: Parcel) -> Callable[[int], str | None]:
        urls, ids = self._urls(parcel.rows), parcel.ids.to_list()
        return lambda row: self._request(urls[row], ids[row], parcel.payloads[row])

    def _request(self, url: str | None, identity: str, payload: bytes) -> str | None:
        if url is None:
            return "the URL needs a value that is NULL"
        host = url.split("/")[2].rpartition("@")[2]
        if leads_elsewhere(url, self._settings.url):
            return LED_ELSEWHERE
        body = None if self._settings.method in ("GET", "DELETE") else payload
        headers = {"Idempotency-Key": identity}
        if body is not None and "content-type" not in self._client.headers:
            headers["Content-Type"] = content_type_of(self._settings.payload, self._settings.format)
        try:
            with self._client.stream(
                self._settings.method, url, content=body, headers=headers
            ) as response:
                # Reading a short answer keeps the connection for the next row.
                for _ in zip(range(4), response.iter_raw(), strict=False):
                    pass
        except (httpx.InvalidURL, UnicodeError):
            return "a value does not fit the URL"
        except httpx.HTTPError as error:
            raise UnavailableError(f"{host}: {failure(error)}") from None
        if response.is_server_error or response.status_code in _MAY_PASS:
            raise UnavailableError(f"{host}: {answer(response)}")
        return None if response.is_success else answer(response)
