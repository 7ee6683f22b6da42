"""A call as a message, and a message as its reply: what programs, HTTP and MQTT share."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING

from pydantic import Field, JsonValue

from tidegate.connectors.routes import Route
from tidegate.connectors.services.calls import MAX_REPLY_BYTES, CallError, Request, ServiceSettings
from tidegate.diagnostics import ProgramError, did_you_mean
from tidegate.formats.payloads import Payloads
from tidegate.plan.names import spelling
from tidegate.plan.types import BIGINT, BLOB, BOOLEAN, DOUBLE, JSON, STRING, Primitive, Schema

if TYPE_CHECKING:
    import polars as pl

TOO_LARGE = f"the reply is larger than the limit of {MAX_REPLY_BYTES >> 20} MiB"
_TYPES = {bool: BOOLEAN, int: BIGINT, float: DOUBLE, list: JSON, dict: JSON}


class MessageService(ServiceSettings):
    payload: JsonValue = Field(
        None, description="A template for the request. Without one it is the arguments, as JSON."
    )
    fields: dict[str, str] = Field(
        default_factory=dict, description="For an output, its path in a JSON reply, as `a.0.b`."
    )


def values_of(request: Request) -> dict[str, object]:
    """Return what a template can name. A parameter hides a built-in value of its name."""
    own = {"service": request.service, "method": request.method, "interface": request.interface}
    free = {name: value for name, value in own.items() if not spelling(name, request.arguments)}
    return {**free, **request.arguments}


def as_row(values: Mapping[str, object]) -> tuple[pl.DataFrame, Schema]:
    import polars as pl

    types = {name: _TYPES.get(type(value), STRING) for name, value in values.items()}
    row = {name: [json.dumps(v) if types[name] == JSON else v] for name, v in values.items()}
    nulls = {name: pl.String for name, value in values.items() if value is None}
    return pl.DataFrame(row, schema_overrides=nulls), Schema.of(types.items())


@contextmanager
def templates_checked() -> Iterator[None]:
    """One table may serve many methods, so what a template can name is known only at a call."""
    try:
        yield
    except ProgramError as error:
        problem = error.diagnostics[0]
        reason = problem.with_hint
        raise CallError(reason, retry=False) from None


def filled(route: Route, values: Mapping[str, object]) -> str:
    named = {}
    for name in route.names:
        if (found := spelling(name, values)) is None:
            hint = did_you_mean(name, list(values)) or f"there are: {', '.join(values)}"
            raise CallError(f"`{{{name}}}` names no value; {hint}", retry=False)
        named[name] = values[found]
    try:
        return route.fill(named)
    except ValueError as error:
        raise CallError(f"the URL needs a value, and {error}", retry=False) from None


def payload_of(settings: MessageService, request: Request, **more: str) -> bytes:
    if settings.payload is None:
        members = {**request.arguments, **more}
        return json.dumps(members, ensure_ascii=False, separators=(",", ":")).encode()
    row, schema = as_row(values_of(request) | more)
    with templates_checked():
        return Payloads(settings.payload, schema, "UTC").render(row)[0]


def outputs_in(body: bytes, settings: MessageService, request: Request) -> object:
    """A JSON object has them by name, and an array in order. A lone output may come bare."""
    outputs = request.outputs
    if not len(outputs):
        return {}
    document = _parsed(body)
    paths = {n: settings.fields[f] for n in outputs.names if (f := spelling(n, settings.fields))}
    members = document if isinstance(document, dict) else {}
    is_named = any(spelling(name, members) for name in outputs.names)
    if members.get("error") and not is_named:
        raise CallError(f"it answered with an error: {str(members['error'])[:200]}", retry=False)
    if paths:
        others = {name: value for name, value in members.items() if not spelling(name, paths)}
        return others | {name: _at(path, document) for name, path in paths.items()}
    if is_named:
        return members
    if len(outputs) == 1:
        return {outputs.names[0]: _lone(body, document, outputs)}
    if isinstance(document, dict | list):
        return document
    raise CallError(f"the reply is not JSON with {', '.join(outputs.names)}", retry=False)


def _lone(body: bytes, document: object, outputs: Schema) -> object:
    (output,) = outputs
    if output.type == JSON or not isinstance(output.type, Primitive):
        if document is None and body.strip() != b"null":
            raise CallError("the reply is not JSON", retry=False)
        return document
    if isinstance(document, dict):
        raise CallError(f"the reply has no `{output.name}`", retry=False)
    if output.type == BLOB:
        return body
    if isinstance(document, str) or body.strip() == b"null":
        return document
    try:
        return body.decode("utf-8-sig").rstrip("\r\n")
    except UnicodeDecodeError:
        raise CallError(
            f"the reply is not text, and `{output.name}` is no BLOB", retry=False
        ) from None


def _parsed(body: bytes) -> object:
    try:
        return json.loads(body.decode("utf-8-sig"))
    except (ValueError, RecursionError):
        return None


def _at(path: str, document: object) -> object:
    for step in path.split("."):
        if isinstance(document, dict) and (found := spelling(step, document)):
            document = document[found]
        elif isinstance(document, list) and step.isdecimal() and int(step) < len(document):
            document = document[int(step)]
        else:
            raise CallError(f"the reply has no `{path}`", retry=False)
    return document
