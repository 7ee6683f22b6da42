"""Rows in and out: ingesting, watching, subscribing and history."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import closing, suppress
from dataclasses import replace
from typing import Annotated

import polars as pl
from fastapi import APIRouter, HTTPException, Query, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from pydantic import Field
from typing_extensions import TypedDict

from tidegate.connectors import ingest
from tidegate.connectors.http.bodies import TooManyLinesError, messages_in
from tidegate.diagnostics import ProgramError, did_you_mean, mistake
from tidegate.formats.rendering import json_objects
from tidegate.plan.names import spelling
from tidegate.plan.types import Schema
from tidegate.project.program import Binding, Program
from tidegate.server.running.buffers import KEPT_FOR_SUBSCRIBERS, KEPT_ROWS
from tidegate.server.served import Here, Served
from tidegate.server.shapes import MAX_ROWS, Body, Table, table_of
from tidegate.server.tokens import IngestToken
from tidegate.storage.entries import Received
from tidegate.tools.history import HistoryQuery

router = APIRouter(prefix="/api", tags=["data"])

_STORING_SECONDS = 10.0
_LOOK_SECONDS = 0.05
_LOOKS_TO_A_BEAT = 300
_ROWS_TO_A_WRITE = 10_000
_NEXT = "\n\ndata: "
_POSTED = "posted"
"""The partition of what is posted to an input that has a broker, whose time it must not hold up."""
_ANY_BODY = {
    "required": True,
    "content": {"application/json": {}, "application/x-ndjson": {}, "text/csv": {}},
}


class Stored(TypedDict):
    stored: int


class Latest(Table):
    cursor: int
    skipped: int


class Querying(Body):
    query: str = Field(max_length=100_000, examples=["SELECT * FROM alarms"])
    limit: int = Field(default=1_000, ge=1, le=MAX_ROWS)


class Issuing(Body):
    name: str = Field(pattern=r"^[\w .-]{1,100}$")
    streams: list[str] | None = Field(
        default=None, description="The only ones that it may ingest into."
    )


class Issued(IngestToken):
    token: str


class Listing(TypedDict):
    tokens: list[IngestToken]


@router.post("/ingest/{stream}", status_code=202, openapi_extra={"requestBody": _ANY_BODY})
async def ingest_messages(stream: str, request: Request, served: Here, topic: str = "") -> Stored:
    """Post JSON, JSON lines or CSV to a live input. It answers once they are on the disk."""
    if request.headers.get("content-encoding", "identity").lower() != "identity":
        raise HTTPException(415, "send the body without compression")
    body, session = await request.body(), served.deployer.session
    run = session.live if session and not session.simulated else None
    if run is None or run.parts is None or not run.inlet.has_room(0):
        raise _busy("the run has no room now" if run else "no live program is running")
    binding, kind = _live_input(run.parts.program, stream), request.headers.get("content-type", "")
    if not body.strip():
        raise mistake("bad-request", "the body is empty", hint="post JSON, JSON lines or CSV")
    try:
        messages = messages_in(body, kind.lower(), topic, binding.source.settings)
    except TooManyLinesError as error:
        raise HTTPException(413, str(error)) from None
    if binding.source.settings.url != ingest.URL:
        messages = replace(messages, partition=_POSTED)
    loop, stored = asyncio.get_running_loop(), asyncio.Event()

    def note() -> None:
        with suppress(RuntimeError):  # The server has stopped.
            loop.call_soon_threadsafe(stored.set)

    run.inlet.put(Received(binding.stream, binding.feed, messages), note, past=False)
    try:
        await asyncio.wait_for(stored.wait(), _STORING_SECONDS)
    except TimeoutError:
        raise _busy("it was not stored in time") from None
    return {"stored": len(messages)}


@router.get("/streams/{name}/rows")
async def latest_rows(
    name: str,
    served: Here,
    after: Annotated[int, Query(ge=0, description="The `cursor` of the last answer.")] = 0,
    limit: Annotated[int, Query(ge=1, le=KEPT_ROWS)] = 200,
) -> Latest:
    """Give the newest rows of a running stream."""
    # So few rows take less time here than a trip to another thread would.
    _, tap = served.taps.named(name)
    rows, cursor, skipped = tap.recent.since(after, limit)
    table = table_of([] if rows is None else [rows], tap.schema, served.taps.zone, limit)
    return {**table, "cursor": cursor, "skipped": skipped}


@router.get("/streams/{name}/subscribe", response_class=StreamingResponse)
async def subscribe(name: str, served: Here) -> StreamingResponse:
    """Send each new row as a server-sent event. A reader that falls behind is told `skipped`."""
    name, tap = served.taps.named(name)
    return StreamingResponse(
        _events(served, name, tap.recent.count), media_type="text/event-stream"
    )


@router.post("/history")
def query_history(body: Querying, served: Here) -> Table:
    """Run one SELECT over all that has been kept."""
    try:
        query = HistoryQuery(body.query, served.deployer.folder)
    except ProgramError as error:
        session, first = served.deployer.session, error.diagnostics[0]
        if session and session.on_files and first.code == "unknown-stream":
            hint = "a run on files keeps no history; preview the stream in its file or flow"
            raise ProgramError([replace(first, hint=hint)]) from None
        raise
    with closing(query.rows()) as frames:
        table = table_of(frames, query.schema, query.zone, body.limit)
    return {**table, "notes": query.notes}


@router.get("/tokens")
def list_tokens(served: Here) -> Listing:
    return {"tokens": served.tokens.listed()}


@router.post("/tokens", status_code=201)
def issue_token(body: Issuing, served: Here) -> Issued:
    """Make a token that can only ingest. It is shown this once."""
    facts, token = served.tokens.issue(body.name, body.streams)
    return {**facts, "token": token}


@router.delete("/tokens/{name}", status_code=204)
def revoke_token(name: str, served: Here) -> None:
    served.tokens.revoke(name)


def _busy(reason: str) -> HTTPException:
    return HTTPException(503, f"{reason}; send it again", {"retry-after": "1"})


def _live_input(program: Program, typed: str) -> Binding:
    live = {each.stream: each for each in reversed(program.bindings) if each.source.live}
    if (name := spelling(typed, live)) is None:
        raise mistake(
            "not-found", f"there is no live input `{typed}`", hint=did_you_mean(typed, live)
        )
    return live[name]


async def _events(served: Served, name: str, cursor: int) -> AsyncIterator[str]:
    """The run never waits for it: it reads what the stream's tap still holds."""
    if (tap := served.taps.streams.get(name)) is None:
        return
    tap.recent.subscribers += 1
    try:
        quiet = 0
        while served.taps.streams.get(name) is tap and not served.closing:
            if quiet % _LOOKS_TO_A_BEAT == 0:
                yield ": listening\n\n"
            await asyncio.sleep(_LOOK_SECONDS)
            quiet += 1
            rows, cursor, skipped = tap.recent.since(cursor, KEPT_FOR_SUBSCRIBERS)
            if skipped:
                yield f"event: skipped\ndata: {skipped}\n\n"
            for part in () if rows is None else rows.iter_slices(_ROWS_TO_A_WRITE):
                yield await run_in_threadpool(_spelt, part, served.taps.zone, tap.schema)
    finally:
        tap.recent.subscribers -= 1


def _spelt(rows: pl.DataFrame, zone: str, schema: Schema) -> str:
    objects = json_objects(rows, zone, schema).str.replace_all(r"[\r\n]", " ")
    return f"data: {objects.str.join(_NEXT).item()}\n\n"
