"""An engine's state as one file: a ZIP archive of Arrow tables, whose entries carry checksums."""

import json
import zlib
from collections.abc import Mapping
from io import BytesIO
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import polars as pl

from tidegate.storage import disk

FORMAT = 1
_MANIFEST = "manifest.json"
_UNREADABLE = (BadZipFile, EOFError, KeyError, OSError, RuntimeError, ValueError, zlib.error)
"""No checksum covers an archive's directory, and damage there can raise any of these."""


def write_snapshot(path: Path, snapshot: Mapping[str, pl.DataFrame]) -> None:
    """Replace the file at `path` whole, or not at all."""
    with disk.replacing(path) as draft:
        _write(draft, snapshot)


def read_snapshot(path: Path) -> dict[str, pl.DataFrame]:
    return _read(path, path)


def snapshot_bytes(snapshot: Mapping[str, pl.DataFrame]) -> bytes:
    _write(file := BytesIO(), snapshot)
    return file.getvalue()


def snapshot_in(data: bytes) -> dict[str, pl.DataFrame]:
    return _read(BytesIO(data), Path("the checkpoint"))


def _write(file: BytesIO | disk.Draft, snapshot: Mapping[str, pl.DataFrame]) -> None:
    with ZipFile(file, "w") as archive:
        archive.writestr(_MANIFEST, json.dumps({"format": FORMAT, "parts": list(snapshot)}))
        for number, frame in enumerate(snapshot.values()):
            archive.writestr(f"{number}.arrow", frame.write_ipc(None).getvalue())


def _read(file: Path | BytesIO, path: Path) -> dict[str, pl.DataFrame]:
    try:
        with ZipFile(file) as archive:
            manifest = json.loads(archive.read(_MANIFEST))
            if manifest["format"] != FORMAT:
                raise disk.other_format(path, manifest["format"], FORMAT)
            return {
                name: pl.read_ipc(archive.read(f"{number}.arrow"))
                for number, name in enumerate(manifest["parts"])
            }
    except _UNREADABLE as error:
        raise disk.damage(path, str(error)) from error
