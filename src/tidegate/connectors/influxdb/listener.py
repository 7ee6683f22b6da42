"""Takes writes as InfluxDB does. The inputs on one port share each write by measurement."""

import asyncio
import base64
import json
from dataclasses import replace
from urllib.parse import parse_qsl

import polars as pl

from tidegate.connectors.http.ingest import IngestSource
from tidegate.connectors.http.server import Reply, Request
from tidegate.connectors.http.settings import HttpInput
from tidegate.connectors.influxdb.settings import InfluxInput
from tidegate.connectors.live import Resume, Site
from tidegate.connectors.messages import Messages
from tidegate.formats.influx import grammar
from tidegate.formats.influx.points import is_point, measurement_of, records_in

_WRITES = ("/write", "/api/v2/write")
_COURTESIES = {
    "/ping": Reply(204),
    "/health": Reply(200, '{"status":"pass"}'),
    "/query": Reply(200, '{"results":[{"statement_id":0}]}'),
}
"""What clients ask before they write. Telegraf's query is CREATE DATABASE."""
_NANOSECONDS = {"n": 1, "ns": 1, "u": 10**3, "us": 10**3, "ms": 10**6, "s": 10**9}
_NANOSECONDS |= {"m": 60 * 10**9, "h": 3600 * 10**9}
_TEXT = pl.col("text")

_listening: list["WriteListener"] = []


class WriteListener(IngestSource):
    def __init__(self, settings: InfluxInput, site: Site) -> None:
        super().__init__(HttpInput.model_construct(**settings.over_http()), site)
        self._database = settings.database.casefold()
        self._measurements = [name.lower() for name in settings.measurement]

    def takes(self, path: str) -> bool:
        return path in _WRITES or path in _COURTESIES

    async def reply(self, request: Request) -> Reply:
        if request.path in _COURTESIES:
            return _COURTESIES[request.path]
        request = _with_usual_credentials(request)
        readers = self._readers(request)
        reply = readers if isinstance(readers, Reply) else await readers[0]._take(request)
        if reply.status == 204:
            return reply
        return replace(reply, text=json.dumps({"error": reply.text, "message": reply.text}))

    def close(self) -> None:
        super().close()
        if self in _listening:
            _listening.remove(self)

    def _restore(self, resume: Resume) -> None:
        _listening.append(self)

    async def _take(self, request: Request) -> Reply:
        return await super().reply(request)

    def _readers(self, request: Request) -> list["WriteListener"] | Reply:
        """Return the inputs of the write's database that let its sender in."""
        query = dict(parse_qsl(request.query))
        name = query.get("db") or query.get("bucket", "")
        here = [each for each in _listening if each._place == self._place]
        named = [each for each in here if each._database in ("", name.casefold())]
        if not named:
            return Reply(404, f"no input reads the database `{name}`")
        admitting = [each for each in named if each._admits(request)]
        if b"origin" in request.headers:
            admitting = [each for each in admitting if each._passes]
        return admitting or named[:1]

    async def _store(self, body: bytes, request: Request) -> Reply:
        unit = _NANOSECONDS.get(dict(parse_qsl(request.query)).get("precision", "ns"))
        if unit is None:
            return Reply(400, f"`precision` is one of {', '.join(_NANOSECONDS)}")
        if isinstance(readers := self._readers(request), Reply):
            return readers
        points = await asyncio.to_thread(_points_in, body, unit)
        shares, is_left = [], pl.lit(True)
        for reader in readers:
            wanted = pl.col("measurement").is_in(reader._measurements) | (not reader._measurements)
            shares.append(wanted)
            is_left &= ~wanted
        # A line that is no point, and has no name that an input takes, is rejected by the first.
        shares[0] |= is_left & ~pl.col("is_point")
        parts = [(r, points.filter(s), False) for r, s in zip(readers, shares, strict=True)]
        parts.append((self, points.filter(is_left & pl.col("is_point")), True))
        await asyncio.gather(
            *(
                reader._stored(Messages(part["payload"].to_list(), stray=stray))
                for reader, part, stray in parts
                if part.height
            )
        )
        return Reply(204)


def _points_in(body: bytes, unit: int) -> pl.DataFrame:
    """Return each record as a payload, with its time in nanoseconds."""
    try:
        texts = records_in(pl.Series([body.decode() + "\n"])).str.strip_chars_end()
        payloads = texts.cast(pl.Binary)
    except UnicodeDecodeError:
        payloads = pl.Series(lines := body.split(b"\n"))
        texts = pl.Series([line.decode(errors="replace").rstrip() for line in lines])
    points = (
        pl.DataFrame({"text": texts, "payload": payloads})
        .filter(~_TEXT.str.contains(grammar.NO_RECORD))
        .with_columns(
            is_point=is_point(_TEXT) & (_TEXT.cast(pl.Binary) == pl.col("payload")),
            measurement=measurement_of(_TEXT).str.to_lowercase().fill_null(""),
        )
    )
    if unit == 1:
        return points
    stamp = pl.when("is_point").then(_TEXT.str.extract(" (-?[0-9]{1,19})$"))
    scaled = _TEXT.str.strip_suffix(stamp) + (stamp.cast(pl.Int128) * unit).cast(pl.String)
    return points.with_columns(payload=pl.coalesce(scaled.cast(pl.Binary), "payload"))


def _with_usual_credentials(request: Request) -> Request:
    """Version 2 calls a bearer's token `Token`, and version 1 takes a password in the query."""
    query, shown = dict(parse_qsl(request.query)), request.headers.get(b"authorization", b"")
    if shown.startswith(b"Token "):
        shown = b"Bearer " + shown.removeprefix(b"Token ")
    elif "p" in query:
        shown = b"Basic " + base64.b64encode(f"{query.get('u', '')}:{query['p']}".encode())
    return replace(request, headers={**request.headers, b"authorization": shown})
