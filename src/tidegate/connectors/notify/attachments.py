"""The file that goes with each row's notification."""

from dataclasses import dataclass

import polars as pl

from tidegate.diagnostics import mistake
from tidegate.formats.payloads import field_named
from tidegate.plan.types import BLOB, Schema

_SIGNATURES = {
    b"\x89PNG\r\n": ("image/png", "png"),
    b"\xff\xd8\xff": ("image/jpeg", "jpg"),
    b"GIF8": ("image/gif", "gif"),
    b"%PDF-": ("application/pdf", "pdf"),
}
_UNKNOWN = ("application/octet-stream", "bin")


@dataclass(frozen=True)
class Attachment:
    name: str
    media_type: str
    data: bytes


class Attachments:
    def __init__(self, template: str | None, schema: Schema) -> None:
        self.column = None
        if template is not None:
            field = field_named(template.strip("{}"), schema)
            if field.type != BLOB:
                message = f"`attach` needs a BLOB, and `{field.name}` is {field.type}"
                raise mistake("bad-setting", message, hint="name the column with the file's bytes")
            self.column = field.name

    def of(self, rows: pl.DataFrame) -> list[Attachment | None]:
        """A row whose value is NULL or empty has none."""
        if self.column is None:
            return [None] * rows.height
        stem = self.column.rpartition(".")[2].lower()
        return [_attachment(stem, data) if data else None for data in rows[self.column].to_list()]


def _attachment(stem: str, data: bytes) -> Attachment:
    known = (kind for start, kind in _SIGNATURES.items() if data.startswith(start))
    media_type, suffix = next(known, _UNKNOWN)
    return Attachment(f"{stem}.{suffix}", media_type, data)
