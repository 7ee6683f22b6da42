"""An engine's state as one file: a ZIP archive of Arrow tables, whose entries carry checksums."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import polars as pl

from tidegate.diagnostics import Diagnostic, RunError

FORMAT = 1
_MANIFEST = "manifest.json"


def write_snapshot(path: Path, snapshot: Mapping[str, pl.DataFrame]) -> None:
    """Replace the file at `path` whole, or not at all."""
    draft = path.with_name(path.name + ".draft")
    with draft.open("wb") as file:
        with ZipFile(file, "w") as archive:
            archive.writestr(_MANIFEST, json.dumps({"format": FORMAT, "parts": list(snapshot)}))
            for number, frame in enumerate(snapshot.values()):
                archive.writestr(f"{number}.arrow", frame.write_ipc(None).getvalue())
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


def read_snapshot(path: Path) -> dict[str, pl.DataFrame]:
    try:
        with ZipFile(path) as archive:
            manifest = json.loads(archive.read(_MANIFEST))
            if manifest["format"] != FORMAT:
                message = f"{path} has format {manifest['format']}, and this version reads {FORMAT}"
                raise RunError([Diagnostic("bad-state", message, hint="upgrade Tidegate")])
            return {
                name: pl.read_ipc(archive.read(f"{number}.arrow"))
                for number, name in enumerate(manifest["parts"])
            }
    except (BadZipFile, KeyError) as error:
        raise RunError([Diagnostic("bad-state", f"{path} is damaged: {error}")]) from error
