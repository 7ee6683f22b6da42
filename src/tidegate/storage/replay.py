"""Reading the rounds back, in any process, while the run goes on."""

from collections.abc import Iterator

from tidegate.storage import disk
from tidegate.storage.entries import Round
from tidegate.storage.folder import StateFolder
from tidegate.storage.segments import Segments


def first_kept(folder: StateFolder) -> int:
    """Return the position from which every round is kept whole."""
    return 0


def rounds(
    folder: StateFolder, start: int | None = None, end: int | None = None
) -> Iterator[Round]:
    """Yield the rounds from `start`, as they were journalled, up to `end` or all there are."""
    position = first_kept(folder) if start is None else start
    if position == end:
        return
    for round_ in _stored(folder, position):
        if round_[0].position != position:
            raise disk.damage(folder.journal, f"no round begins at position {position:,}")
        yield round_
        position = round_[-1].end
        if position == end:
            return
    if end is not None:
        raise disk.damage(folder.journal, f"it ends at position {position:,}, before {end:,}")


def _stored(folder: StateFolder, position: int) -> Iterator[Round]:
    segments = Segments(folder)
    starts = segments.starts()
    for start, following in zip(starts, [*starts[1:], None], strict=False):
        if following is None or position < following:
            yield from segments.rounds(start, following, position)
