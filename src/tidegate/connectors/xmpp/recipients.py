"""Whom each row's message goes to."""

import re
from urllib.parse import unquote

import polars as pl
from slixmpp import JID, InvalidJID

from tidegate.connectors.routes import Route
from tidegate.plan.types import Schema


def jid_of(name: str, domain: str) -> JID:
    return JID(name if "@" in name else f"{name}@{domain}")


class Recipients:
    """A value is a whole address only where it stands alone, as in `{contact}`."""

    def __init__(self, path: str, domain: str, schema: Schema) -> None:
        """Raises InvalidJID for an address that is written out, and wrong."""
        self._domain, self._templates = domain, []
        for text in map(unquote, path.split(",")):
            route = Route(text, escape=str if re.fullmatch(r"\{\w+\}", text) else _as_a_part)
            if not route.names:
                jid_of(text, domain)
            self._templates.append(route.bound(schema, "the recipient"))

    def of(self, rows: pl.DataFrame) -> list[list[JID]]:
        """Those that are NULL or not valid are left out."""
        names = zip(*(template(rows) for template in self._templates), strict=True)
        return [list(filter(None, map(self._valid, each))) for each in names]

    def _valid(self, name: str | None) -> JID | None:
        try:
            return jid_of(name, self._domain) if name else None
        except InvalidJID:
            return None


def _as_a_part(value: str) -> str:
    """No address has a space before its `/`, so this spoils one that a value would redirect."""
    return re.sub("[@/]", " ", value)
