"""What a live run keeps: a state folder, or nothing."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from tidegate.diagnostics import mistake
from tidegate.storage import records
from tidegate.storage.checkpoints import Checkpoints
from tidegate.storage.entries import Content, Round
from tidegate.storage.folder import DRY_RUN, StateFolder
from tidegate.storage.journal import Journal
from tidegate.storage.programs import program_starts


class Forgetful:
    """The journal of a run that keeps nothing. It only gives entries their positions."""

    def __init__(self) -> None:
        self.end = self.arrived = 0

    def append(self, contents: Sequence[Content], arrived: int) -> Round:
        round_ = records.numbered(contents, self.end, arrived)
        self.end, self.arrived = round_[-1].end, arrived
        return round_


class State:
    """A state folder that this process has claimed."""

    def __init__(self, path: Path, *, dry_run: bool = False, on_spark: bool = False) -> None:
        """A dry run locks out a real one too, since both would write the same sinks."""
        with ExitStack() as opened:
            if dry_run:
                opened.enter_context(StateFolder.claim(path))
                path /= DRY_RUN
            self.folder = opened.enter_context(StateFolder.claim(path))
            _require_its_engine(self.folder, on_spark)
            self.journal = opened.enter_context(Journal(self.folder))
            self.checkpoints = Checkpoints(self.folder)
            self.close = opened.pop_all().close


def _require_its_engine(folder: StateFolder, on_spark: bool) -> None:
    """Neither engine could go on from the other's state, and its outbox would skip new rows."""
    if program_starts(folder) if on_spark else folder.spark.exists():
        other = "the embedded engine" if on_spark else "Spark"
        hint = "give this run a folder of its own with --state DIR"
        raise mistake("no-state", f"{folder.path} holds the state of a run on {other}", hint=hint)
