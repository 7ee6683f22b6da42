"""Removes the days that `retain` no longer asks for. Recovery reads segments, and needs none."""

from collections.abc import Collection
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

from tidegate.catalog.built_in import BUILT_IN_STREAMS
from tidegate.project.retention import Retention
from tidegate.storage import disk
from tidegate.storage.folder import StateFolder
from tidegate.storage.history import layout
from tidegate.storage.history.layout import INDEX, Extent


def remove_expired(
    folder: StateFolder, retention: Retention, tables: Collection[str], now: int
) -> None:
    """`tables` are in lower case. Each keeps the content that it had when its days begin."""
    streams = layout.stream_folders(folder)
    for name, path in streams.items():
        if (length := retention.of(name)) is not None:
            _remove_before(folder, path, now - length, spare_last=name in tables)
    inputs = [name for name in streams if name not in BUILT_IN_STREAMS and name not in tables]
    lengths = list(map(retention.of, inputs)) or [retention.default]
    if None not in lengths:
        _remove_before(folder, folder.history / INDEX, now - max(filter(None, lengths), default=0))


def _remove_before(
    folder: StateFolder, stream: Path, instant: int, *, spare_last: bool = False
) -> None:
    extent, day = Extent.of(folder), layout.day_of(max(instant, 0))

    def is_expired(path: Path) -> bool:
        return path.parent.name < day and layout.first_position(path) < extent.sealed

    expired = list(takewhile(is_expired, layout.files_in(stream)))[: -1 if spare_last else None]
    if not expired:
        return
    # A day begins with a file of the index, so the next of those is where the stream is whole.
    last = expired[-1]
    whole = next(
        (
            layout.first_position(path)
            for path in layout.files_in(folder.history / INDEX)
            if path.parent.name != last.parent.name and path.name > last.name
        ),
        extent.sealed,
    )
    removed = {**extent.removed, stream.name: max(whole, extent.removed.get(stream.name, 0))}
    try:
        replace(extent, removed=removed).save(folder)
    except disk.DiskError:
        # On a full disk the note can only be written once the files have made room for it.
        _remove(expired)
        replace(extent, removed=removed).save(folder)
    else:
        _remove(expired)


def _remove(files: list[Path]) -> None:
    for path in files:
        with disk.failures(path):
            disk.remove(path)
            if not any(path.parent.iterdir()):
                path.parent.rmdir()
