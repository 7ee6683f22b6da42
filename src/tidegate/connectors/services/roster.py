"""The services that a discovery knows to be there, and the messages that tell of each change."""

import hashlib
import json
import logging
from collections.abc import Mapping

from tidegate.connectors.live import Inlet, Resume
from tidegate.connectors.messages import Messages
from tidegate.connectors.receiving import saved_in

MOST_SERVICES = 5000
"""Each change stores the whole roster, and anyone on a network can announce a service."""
_CHANGE, _DELETION = "op", "delete"
_RESERVED = (_CHANGE, "ts")
"""By a service's own clock, its arrival could come after its departure."""

log = logging.getLogger("tidegate")


class Roster:
    """It is the cursor of its own messages, so after a restart it is what the journal holds.

    A service's key is its message's route, which fills the column of its reference.
    """

    def __init__(self, name: str, resume: Resume) -> None:
        self._name = name
        self._digests: dict[str, str] = saved_in(resume.cursors.get("")).get("roster", {})
        self._changes: list[tuple[str, bytes]] = []
        self._was_full = False

    @property
    def keys(self) -> set[str]:
        return set(self._digests)

    def present(self, key: str, attributes: Mapping[str, object] | bytes) -> None:
        """Bytes are what could not be read. They are passed on, so as to be rejected."""
        if isinstance(attributes, bytes):
            self._changes.append((key, attributes))
            return
        own = {
            name: value for name, value in attributes.items() if name.casefold() not in _RESERVED
        }
        payload = json.dumps(own).encode()
        digest = hashlib.blake2b(payload, digest_size=6).hexdigest()
        if key not in self._digests and len(self._digests) >= MOST_SERVICES:
            if not self._was_full:
                log.warning("`%s` is at its limit of %d services", self._name, MOST_SERVICES)
            self._was_full = True
        elif self._digests.get(key) != digest:
            self._digests[key] = digest
            self._changes.append((key, payload))

    def gone(self, key: str) -> None:
        if self._digests.pop(key, None):
            self._changes.append((key, json.dumps({_CHANGE: _DELETION}).encode()))

    def tell(self, inlet: Inlet) -> None:
        if self._changes:
            routes, payloads = zip(*self._changes, strict=True)
            self._changes = []
            cursor = json.dumps({"roster": self._digests}, separators=(",", ":"))
            inlet.put(Messages(list(payloads), list(routes), cursor=cursor))
