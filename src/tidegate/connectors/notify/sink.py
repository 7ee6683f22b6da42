"""Sends each row as one notification, always as plain text."""

import json
import logging
import re
from collections.abc import Callable

import apprise
import polars as pl

from tidegate.connectors.live import Site, UnavailableError
from tidegate.connectors.messages import Parcel
from tidegate.connectors.notify import NotifyOutput
from tidegate.connectors.singly import SinglySink
from tidegate.diagnostics import mistake
from tidegate.formats.payloads import TextTemplate
from tidegate.formats.rendering import json_objects
from tidegate.plan.types import Schema

# Their messages can quote a URL, and with it a token.
for _name in ("apprise", "slixmpp"):
    logging.getLogger(_name).propagate = False
    logging.getLogger(_name).addHandler(logging.NullHandler())


class NotifySink(SinglySink):
    def __init__(self, settings: NotifyOutput, schema: Schema, site: Site) -> None:
        super().__init__()
        self._schema, self._site = schema, site
        self._is_action = all(name in schema for name in ("action_id", "rule", "args"))
        self._title, self._body = (
            None if text is None else TextTemplate(text, schema, site.zone)
            for text in (settings.title, settings.body)
        )
        url = re.sub(r"^notify:(//)?", "", settings.url, flags=re.IGNORECASE)
        self._service = url.partition(":")[0]
        self._apprise = apprise.Apprise(asset=apprise.AppriseAsset(async_mode=False))
        if not self._apprise.add([url]):
            raise mistake(
                "bad-setting",
                f"`{site.name}` has no URL that Apprise can use after `notify:`",
                hint='write it as in "notify:mailtos://USER:${PASSWORD}@example.com"',
            )

    def close(self) -> None:
        self._apprise.clear()

    def _sender(self, parcel: Parcel) -> Callable[[int], None]:
        titles, bodies = self._titles(parcel.rows), self._bodies(parcel.rows)

        def send(row: int) -> None:
            title = " ".join(titles[row].split())
            body = bodies[row] if bodies[row].strip() else title or "(empty)"
            if not self._apprise.notify(body, title, body_format=apprise.NotifyFormat.TEXT):
                raise UnavailableError(f"the service `{self._service}` did not take the message")

        return send

    def _titles(self, rows: pl.DataFrame) -> list[str]:
        if self._title:
            return self._title.render(rows).to_list()
        return rows["rule"].to_list() if self._is_action else [self._site.name] * rows.height

    def _bodies(self, rows: pl.DataFrame) -> list[str]:
        if self._body:
            return self._body.render(rows).to_list()
        texts = (
            rows["args"] if self._is_action else json_objects(rows, self._site.zone, self._schema)
        )
        return [_listed(json.loads(text)) for text in texts]


def _listed(values: dict[str, object]) -> str:
    texts = {
        k: v if isinstance(v, str) else json.dumps(v, ensure_ascii=False) for k, v in values.items()
    }
    if len(texts) == 1:
        return next(iter(texts.values()))
    return "\n".join(f"{name}: {text}" for name, text in texts.items())
