"""The server's own token, and those of devices. Only digests of the latter are kept."""

import hmac
import json
import secrets
import threading
from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path

from typing_extensions import TypedDict

from tidegate.diagnostics import did_you_mean, mistake
from tidegate.plan.names import spelling
from tidegate.runtime.clock import WallClock
from tidegate.server.shapes import spelt
from tidegate.storage import disk


class IngestToken(TypedDict):
    name: str
    streams: list[str] | None
    created: str


class Tokens:
    def __init__(self, token: str, path: Path) -> None:
        self._token, self._path, self._lock = _digest(token), path, threading.Lock()
        self.cookie = _digest(f"the workbench's files, for {token}")
        """Other servers on this host are sent it too, so it opens nothing of the project."""
        try:
            self._issued: dict[str, IngestToken] = (
                json.loads(path.read_bytes()) if path.exists() else {}
            )
        except ValueError as error:
            raise disk.damage(path, str(error)) from None

    def is_owners(self, shown: str) -> bool:
        return hmac.compare_digest(_digest(shown), self._token)

    def of_a_device(self, shown: str) -> IngestToken | None:
        return self._issued.get(_digest(shown))

    def listed(self) -> list[IngestToken]:
        return list(self._issued.values())

    def issue(self, name: str, streams: Sequence[str] | None) -> tuple[IngestToken, str]:
        token = new_token()
        facts: IngestToken = {
            "name": name,
            "streams": None if streams is None else list(streams),
            "created": spelt(WallClock().now()),
        }
        with self._lock:
            if spelling(name, [each["name"] for each in self.listed()]):
                raise mistake("name-taken", f"there is a token `{name}` already")
            self._keep(self._issued | {_digest(token): facts})
        return facts, token

    def revoke(self, typed: str) -> None:
        with self._lock:
            names = [each["name"] for each in self.listed()]
            if (name := spelling(typed, names)) is None:
                hint = did_you_mean(typed, names)
                raise mistake("not-found", f"there is no token `{typed}`", hint=hint)
            self._keep({key: each for key, each in self._issued.items() if each["name"] != name})

    def _keep(self, issued: dict[str, IngestToken]) -> None:
        disk.replace_file(self._path, json.dumps(issued, indent=1).encode())
        self._issued = issued


def new_token() -> str:
    return secrets.token_urlsafe(32)


def _digest(token: str) -> str:
    return sha256(token.encode(errors="replace")).hexdigest()
