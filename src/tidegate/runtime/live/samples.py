"""The first messages of inputs with no declared columns, kept so that each run infers the same."""

import json
from base64 import b64decode, b64encode
from collections.abc import Mapping, Sequence
from pathlib import Path

from tidegate.connectors.messages import Messages
from tidegate.storage import disk

_FILE = "first_messages.json"


def first_of(batches: Sequence[Messages], count: int) -> list[Messages]:
    kept = []
    for batch in batches:
        if count > 0:
            routes = batch.routes and batch.routes[:count]
            kept.append(Messages(batch.payloads[:count], routes, header=batch.header))
        count -= len(batch)
    return kept


def saved_samples(folder: Path) -> dict[str, list[Messages]]:
    path = folder / _FILE
    if not path.exists():
        return {}
    try:
        return {
            stream: [
                Messages(list(map(b64decode, payloads)), routes, header=b64decode(header) or None)
                for (header, *payloads), routes in batches
            ]
            for stream, batches in json.loads(path.read_bytes()).items()
        }
    except (ValueError, TypeError, AttributeError) as error:
        raise disk.damage(path, str(error)) from None


def save_samples(folder: Path, samples: Mapping[str, Sequence[Messages]]) -> None:
    saved = {
        stream: [
            (
                [b64encode(part).decode() for part in (each.header or b"", *each.payloads)],
                each.routes,
            )
            for each in batches
        ]
        for stream, batches in {**saved_samples(folder), **samples}.items()
    }
    disk.replace_file(folder / _FILE, json.dumps(saved).encode())
