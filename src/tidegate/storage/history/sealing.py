"""Turns a sealed segment into Parquet. It can be stopped at any point, and done again."""

from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import polars as pl

from tidegate.storage import disk
from tidegate.storage.folder import StateFolder
from tidegate.storage.history import columns, layout
from tidegate.storage.history.columns import ARRIVED, POSITION
from tidegate.storage.history.layout import INDEX, Extent
from tidegate.storage.history.tabulation import Decoders, Tabulation, index_rows
from tidegate.storage.positions import file_at
from tidegate.storage.segments import Segments

_SMALL_BYTES = 4 << 20
_SMALL_ROWS = 250_000


def seal_next(
    folder: StateFolder, limit: int, decoders: Decoders, pause: Callable[[], None] = lambda: None
) -> bool:
    """Seal the first segment that history lacks, if it ends by `limit`. `pause` is called often."""
    extent, segments = Extent.of(folder), Segments(folder)
    if extent.sealed >= limit:
        return False
    starts = segments.starts()
    if extent.sealed not in starts:
        raise disk.damage(folder.journal, f"{segments.path(extent.sealed).name} is missing")
    end = starts[starts.index(extent.sealed) + 1]
    rounds, tabulation = [], Tabulation(decoders)
    for round_ in segments.rounds(extent.sealed, end):
        pause()
        rounds.append(round_)
        for entry in round_:
            tabulation.add(entry, round_[0].position)
    for stream, rows in tabulation.tables():
        pause()
        _add(layout.stream_folder(folder, stream), rows)
    _add(folder.history / INDEX, index_rows(rounds, pause))
    replace(extent, sealed=end).save(folder)
    return True


def remove_segments(folder: StateFolder, needed_from: int) -> None:
    """Remove those that history has, and that end by the position that recovery may need."""
    segments = Segments(folder)
    starts, limit = segments.starts(), min(needed_from, Extent.of(folder).sealed)
    with disk.failures(folder.journal):
        for start, following in pairwise(starts):
            if following <= limit:
                disk.remove(segments.path(start))
                disk.sync_folder(folder.journal)


def _add(stream: Path, rows: pl.DataFrame) -> None:
    """A small file of the same day takes the rows in. So does one that had them before a crash."""
    first = rows[POSITION][0]
    day = stream / layout.day_of(rows[ARRIVED].to_physical()[0])
    path = file_at(day, first, ".parquet")
    earlier = [each for each in layout.files_in(stream) if layout.first_position(each) <= first]
    if earlier and (last := earlier[-1]).parent == day and last != path:
        with layout.opened(last) as stored:
            count, latest = stored.select(pl.len(), pl.col(POSITION).max()).collect().row(0)
            is_small = count < _SMALL_ROWS and last.stat().st_size < _SMALL_BYTES
            fits = columns.agree(stored.collect_schema(), rows.schema)
            if latest >= first or (is_small and fits):
                both = [stored.filter(pl.col(POSITION) < first).collect(), rows]
                path, rows = (
                    last,
                    pl.concat(both) if stream.name == INDEX else columns.combined(both),
                )
    layout.write_file(path, rows)
