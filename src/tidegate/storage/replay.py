"""Reading the rounds back, in any process, while the run goes on."""

from bisect import bisect_right
from collections.abc import Callable, Collection, Iterator

from tidegate.diagnostics import run_error
from tidegate.storage import disk
from tidegate.storage.entries import Mark, Round
from tidegate.storage.folder import StateFolder
from tidegate.storage.history.layout import INDEX, Extent, stream_folder
from tidegate.storage.history.rebuilding import rounds_in_history
from tidegate.storage.segments import Segments


def first_kept(folder: StateFolder, streams: Collection[str] | None = None) -> int:
    """Return the position from which `retain` has left all rounds, or some streams, whole."""
    removed = Extent.of(folder).removed
    names = removed if streams is None else [stream_folder(folder, s).name for s in streams]
    whole = max(removed.get(name, 0) for name in (INDEX, *names))
    return min(whole, min(Segments(folder).starts(), default=0))


def rounds(
    folder: StateFolder,
    start: int | None = None,
    end: int | None = None,
    streams: Collection[str] | None = None,
) -> Iterator[Round]:
    """Yield the rounds from `start`, as they were journalled, up to `end` or all there are.

    Given `streams`, the messages and rows of any other are left out.
    """
    position = first_kept(folder, streams) if start is None else start
    names = {name.casefold() for name in streams or ()}

    def wanted(stream: str) -> bool:
        return streams is None or stream.casefold() in names

    segments = Segments(folder)
    while position != end and (starts := segments.starts()):
        number = bisect_right(starts, position) - 1
        if number < 0:
            _require_kept(folder, position, streams)
            until = starts[0] if end is None else min(starts[0], end)
            yield from rounds_in_history(folder, position, until, wanted)
            position = until
            continue
        following = starts[number + 1] if number + 1 < len(starts) else None
        try:
            for round_ in segments.rounds(starts[number], following, position):
                if round_[0].position != position:
                    raise disk.damage(folder.journal, f"no round begins at position {position:,}")
                if entries := round_ if streams is None else _only(round_, wanted):
                    yield entries
                if (position := round_[-1].end) == end:
                    return
        except FileNotFoundError:
            continue  # History has taken the segment's place since it was listed.
        if following is None:
            break
    if end is not None and position != end:
        raise disk.damage(folder.journal, f"it ends at position {position:,}, before {end:,}")


def _only(round_: Round, wanted: Callable[[str], bool]) -> Round:
    return [e for e in round_ if isinstance(e.content, Mark) or wanted(e.content.stream)]


def _require_kept(folder: StateFolder, position: int, streams: Collection[str] | None) -> None:
    if position < (kept := first_kept(folder, streams)):
        message = (
            f"the rounds from position {position:,} are needed, "
            f"and `retain` has removed those before {kept:,}"
        )
        hint = f"restore {folder.path} from a backup, or move it aside to start afresh"
        raise run_error("history-gone", message, hint=hint)
