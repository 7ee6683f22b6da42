"""The title and the body of each row's notification."""

import json

import polars as pl

from tidegate.connectors.live import Site
from tidegate.connectors.notify import NotifyOutput
from tidegate.connectors.notify.attachments import Attachments
from tidegate.formats.rendering import json_objects
from tidegate.formats.templates import TextTemplate
from tidegate.plan.types import Schema


class Wording:
    def __init__(self, settings: NotifyOutput, schema: Schema, site: Site) -> None:
        self._schema, self._site = schema, site
        self.attachments = Attachments(settings.attach, schema)
        self._is_action = all(name in schema for name in ("action_id", "rule", "args"))
        self._title, self._body = (
            None if text is None else TextTemplate(text, schema, site.zone)
            for text in (settings.title, settings.body)
        )

    def of(self, rows: pl.DataFrame) -> list[tuple[str, str]]:
        """A title is one line, since it may become a header."""
        titles = (" ".join(title.split()) for title in self._titles(rows))
        return list(zip(titles, self._bodies(rows), strict=True))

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
        attached = (self.attachments.column or "").removeprefix("args.")
        return [_listed(json.loads(text), attached) for text in texts]


def _listed(values: dict[str, object], attached: str) -> str:
    values.pop(attached, None)
    texts = {
        k: v if isinstance(v, str) else json.dumps(v, ensure_ascii=False) for k, v in values.items()
    }
    if len(texts) == 1:
        return next(iter(texts.values()))
    return "\n".join(f"{name}: {text}" for name, text in texts.items())
