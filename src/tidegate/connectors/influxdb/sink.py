"""Writes rows to InfluxDB, through the API of version 1 or 2."""

import gzip
import re
from contextlib import suppress
from typing import Any

import httpx
import polars as pl

from tidegate.connectors.http.answers import answer, failure
from tidegate.connectors.http.client import client_for
from tidegate.connectors.http.settings import HttpOutput
from tidegate.connectors.influxdb.lines import LineWriter
from tidegate.connectors.influxdb.settings import InfluxOutput
from tidegate.connectors.live import RefusedError, Site, UnavailableError
from tidegate.connectors.messages import Parcel
from tidegate.connectors.sending import refuse_if_expired
from tidegate.plan.types import Schema

_LINES_AT_ONCE = 5000
_ABOUT_POINTS = re.compile(
    r"partial write|(unable|failed) to parse|parsing failed|field type conflict|on line\(s\)"
)
"""Any other 400 may be a wrong setting, for which no row should be given up."""
_HEADERS = {"Content-Type": "text/plain; charset=utf-8", "Content-Encoding": "gzip"}
_LONGEST_REASON = 300


class InfluxSink:
    def __init__(self, settings: InfluxOutput, schema: Schema, site: Site) -> None:
        self._settings, self._writer = settings, LineWriter(settings, schema, site)
        http = HttpOutput.model_construct(**settings.over_http())
        self._client = client_for(http, site.base)
        self._client.base_url = httpx.URL(http.url)
        if settings.token:
            self._client.headers["Authorization"] = f"Token {settings.token.get_secret_value()}"
        self._path, query = (
            ("/api/v2/write", {"bucket": settings.database, "org": settings.org})
            if settings.is_version_2
            else ("/write", {"db": settings.database, "rp": settings.retention_policy})
        )
        self._query = {name: value for name, value in query.items() if value}

    def send(self, parcel: Parcel) -> None:
        refuse_if_expired(parcel)
        lines = self._writer.lines(parcel.rows).with_row_index("row")
        refused: dict[int, str] = dict(lines.select("row", "refusal").drop_nulls().iter_rows())
        for part in lines.filter(pl.col("refusal").is_null()).iter_slices(_LINES_AT_ONCE):
            refused |= self._write_some(part)
        if refused:
            raise RefusedError(refused)

    def close(self) -> None:
        self._client.close()

    def _write_some(self, lines: pl.DataFrame) -> dict[int, str]:
        """No answer says which points it is about. Writing one again changes nothing, so halve."""
        reason = self._write(gzip.compress(lines["line"].str.join("\n").item().encode(), 1))
        if reason is None:
            return {}
        if lines.height == 1 or reason.endswith(f" dropped={lines.height}"):
            return dict.fromkeys(lines["row"], reason.partition(" dropped=")[0][:_LONGEST_REASON])
        half = lines.height // 2
        return self._write_some(lines.head(half)) | self._write_some(lines.slice(half))

    def _write(self, body: bytes) -> str | None:
        """Return why some points are refused."""
        request = {"params": self._query, "content": body, "headers": _HEADERS}
        response = self._post(self._path, **request)
        if not self._settings.is_version_2 and "database not found" in _said(response):
            name = re.sub(r'["\\]', r"\\\g<0>", self._settings.database)
            self._post("/query", data={"q": f'CREATE DATABASE "{name}"'})
            response = self._post(self._path, **request)
        if response.is_success:
            return None
        status, said = response.status_code, _said(response)
        if status in (413, 422) or (status == 400 and _ABOUT_POINTS.search(said)):
            return said or answer(response)
        details = filter(None, [self._settings.address.place, answer(response), said])
        raise UnavailableError(": ".join(details)[:_LONGEST_REASON])

    def _post(self, path: str, **request: Any) -> httpx.Response:
        try:
            return self._client.post(path, **request)
        except httpx.HTTPError as error:
            raise UnavailableError(f"{self._settings.address.place}: {failure(error)}") from None


def _said(response: httpx.Response) -> str:
    with suppress(ValueError, AttributeError):
        body = response.json()
        return str(body.get("error") or body.get("message") or "").strip()
    return ""
