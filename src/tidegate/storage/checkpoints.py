"""The steps' state at a journal position, so that a restart need not replay from the beginning."""

import json
from collections.abc import Mapping
from dataclasses import field
from pathlib import Path

import polars as pl

from tidegate.diagnostics import RunError
from tidegate.frozen import frozen
from tidegate.storage import disk
from tidegate.storage.folder import StateFolder
from tidegate.storage.positions import file_at, positions_in
from tidegate.storage.snapshots import read_snapshot, write_snapshot

_ABOUT = "checkpoint"


@frozen
class Checkpoint:
    position: int
    parts: Mapping[str, pl.DataFrame]
    details: Mapping[str, object] = field(default_factory=dict)
    """Plain JSON values."""


class Checkpoints:
    """Keeps the newest and the one before it."""

    def __init__(self, folder: StateFolder) -> None:
        self._folder = folder
        self.damaged: list[str] = []
        """A sentence for each that `load` passed over."""
        self._unsound: set[int] = set()

    def save(self, checkpoint: Checkpoint) -> None:
        position = checkpoint.position
        about = json.dumps([self._folder.identity, position, dict(checkpoint.details)])
        parts = {f"parts/{name}": part for name, part in checkpoint.parts.items()}
        write_snapshot(self._path(position), {_ABOUT: pl.DataFrame({_ABOUT: [about]}), **parts})
        self._unsound.discard(position)
        sound = [each for each in self._positions() if each not in self._unsound]
        kept = [each for each in sound if each <= position][-2:]
        with disk.failures(self._folder.checkpoints):
            for each in set(self._positions()).difference(kept):
                disk.remove(self._path(each))

    def load(self, at_most: int | None = None) -> Checkpoint | None:
        """Return the newest sound one at or before a position."""
        for position in reversed(self._positions()):
            if at_most is None or position <= at_most:
                try:
                    return self._read(position)
                except disk.OtherFormatError:
                    raise
                except RunError as error:
                    self.damaged.append(error.diagnostics[0].message)
                    self._unsound.add(position)
        return None

    def needed_from(self) -> int:
        """Return where a replay would start if the newest checkpoint proved damaged."""
        positions = self._positions()
        return positions[0] if len(positions) > 1 else 0

    def _read(self, position: int) -> Checkpoint:
        path = self._path(position)
        saved = read_snapshot(path)
        about = json.loads(saved.pop(_ABOUT).item()) if _ABOUT in saved else []
        if about[:2] != [self._folder.identity, position]:
            raise disk.damage(path, "it belongs to another state folder or position")
        parts = {name.removeprefix("parts/"): part for name, part in saved.items()}
        return Checkpoint(position, parts, about[2])

    def _positions(self) -> list[int]:
        return positions_in(self._folder.checkpoints, ".zip")

    def _path(self, position: int) -> Path:
        return file_at(self._folder.checkpoints, position, ".zip")
