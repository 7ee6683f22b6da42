"""The file that goes with each row's notification."""

import logging

import polars as pl

from tidegate.diagnostics import mistake
from tidegate.formats.templates import field_named
from tidegate.frozen import frozen
from tidegate.plan.types import BLOB, STRING, Schema

_SIGNATURES = {
    b"\x89PNG\r\n": ("image/png", "png"),
    b"\xff\xd8\xff": ("image/jpeg", "jpg"),
    b"GIF8": ("image/gif", "gif"),
    b"%PDF-": ("application/pdf", "pdf"),
}
_UNKNOWN = ("application/octet-stream", "bin")

log = logging.getLogger("tidegate")


@frozen
class Attachment:
    name: str
    media_type: str
    data: bytes


class Attachments:
    def __init__(self, template: str | None, schema: Schema) -> None:
        self.column = None
        if template is not None:
            field = field_named(template.strip("{}"), schema)
            if field.type not in (BLOB, STRING):
                message = f"`attach` needs a BLOB, and `{field.name}` is {field.type}"
                raise mistake("bad-setting", message, hint="name the column with the file's bytes")
            self.column = field.name

    def of(self, rows: pl.DataFrame) -> list[Attachment | None]:
        """A row whose value is NULL or empty has none."""
        if self.column is None:
            return [None] * rows.height
        stem, files = self.column.rpartition(".")[2].lower(), rows[self.column]
        if files.dtype == pl.String:  # As a command holds its binary arguments.
            files = files.str.decode("base64", strict=False)
            if files.null_count() > rows[self.column].null_count():
                log.warning("`%s` is not base64, so it is not attached", self.column)
        return [_attachment(stem, data) if data else None for data in files.to_list()]


def _attachment(stem: str, data: bytes) -> Attachment:
    known = (kind for start, kind in _SIGNATURES.items() if data.startswith(start))
    media_type, suffix = next(known, _UNKNOWN)
    return Attachment(f"{stem}.{suffix}", media_type, data)
