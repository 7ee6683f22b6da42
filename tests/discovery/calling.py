"""Calls a service as the runtime does."""

from contextlib import closing
from pathlib import Path

from tidegate.connectors.live import Site
from tidegate.connectors.registry import service_kind
from tidegate.connectors.services.calls import Request
from tidegate.plan.types import BLOB, BOOLEAN, DOUBLE, STRING, Schema

CHECK = Schema.of([("coverage", BOOLEAN), ("duration", DOUBLE)])
PHOTO = Schema.of([("photo", BLOB)])
TEXT = Schema.of([("text", STRING)])
PNG = b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 400


def caller_for(cleanup, base=Path(), **values):
    kind = service_kind(values)
    opened = kind.open_caller(kind.settings.model_validate(values), Site("camera", base))
    caller = cleanup.enter_context(closing(opened))

    def call(method, outputs, *, service="cam1", timeout=20, **arguments):
        parameters = Schema.of((name, STRING) for name in arguments)
        return caller.call(
            Request(service, "iCamera", method, arguments, parameters, outputs, timeout)
        )

    return call
