"""Handing results to their writers, so that a run can start again with nothing written twice."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from enum import Enum, auto

import polars as pl

from tidegate.columnar.frames import detached
from tidegate.connectors import Writer
from tidegate.runtime.outputs import Output
from tidegate.storage.frame_file import FrameFile

GATHERED_BYTES = 4 << 20
"""How much of an output is gathered for one write: each has a cost, however small its rows."""
_GATHERED_FRAMES = 256


class Timing(Enum):
    """When a writer that cannot take rows back is given them."""

    AT_ONCE = auto()
    GATHERED = auto()
    AT_THE_END = auto()


class Outlet:
    def __init__(self, output: Output, writer: Writer, timing: Timing, sent: int = 0) -> None:
        self.output, self.writer = output, writer
        self.sent = sent
        """The rows that this or an earlier attempt gave at once."""
        self._timing = Timing.GATHERED if writer.revocable else timing
        self._gathered: list[pl.DataFrame] = []
        self._size = 0.0
        self._held: FrameFile | None = None
        self._behind = ThreadPoolExecutor(1, "tidegate-write")
        self._writing: Future[None] | None = None

    def hand_over(self, output: Output) -> Writer | None:
        """Give way to the next attempt, and return the writer if it can go on with `output`."""
        self.forget()
        old, new = self.output.node.schema, output.node.schema
        if not self.writer.revocable and (old.names == new.names if self.sent else old == new):
            return self.writer
        self.writer.abort()
        return None

    def write(self, frame: pl.DataFrame, first_row: int) -> None:
        if self._timing is not Timing.AT_ONCE:
            self._gather(frame)
        elif first_row + frame.height > self.sent:
            self.writer.write(frame.slice(self.sent - first_row))
            self.sent = first_row + frame.height

    def commit(self) -> Iterator[None]:
        self._catch_up()
        for frame in self._held or ():
            self.writer.write(frame)
            yield
        if self._gathered:
            self.writer.write(pl.concat(self._gathered, rechunk=True))
        self.writer.close()

    def forget(self) -> None:
        self._behind.shutdown()
        if self._held is not None:
            self._held.close()

    def _catch_up(self) -> None:
        if self._writing is not None:
            self._writing.result()

    def _gather(self, frame: pl.DataFrame) -> None:
        self._gathered.append(detached(frame))
        self._size += frame.estimated_size()
        if self._size < GATHERED_BYTES and len(self._gathered) < _GATHERED_FRAMES:
            return
        rows, self._gathered, self._size = pl.concat(self._gathered, rechunk=True), [], 0
        if self.writer.revocable:
            # A file is written while the next rows are computed. A pipe could block for ever.
            self._catch_up()
            self._writing = self._behind.submit(self.writer.write, rows)
        elif self._timing is Timing.GATHERED:
            self.writer.write(rows)
        else:
            self._held = self._held or FrameFile()
            self._held.append(rows)


class Delivery:
    """The writers of one run. They outlast its restarts."""

    def __init__(self) -> None:
        self.rows: dict[str, int] = {}
        self.outlets: dict[int, Outlet] = {}

    def start(self, outputs: Sequence[Output], timing: Timing, *, resume: bool) -> None:
        """Begin an attempt. Unless it resumes the last, it gives the earlier rows again."""
        if not resume:
            self.rows = {output.name: 0 for output in outputs if output.open}
        for index, output in enumerate(outputs):
            if output.open is None:
                continue
            earlier = self.outlets.get(index)
            kept = earlier.hand_over(output) if earlier else None
            writer = kept or output.open(output.node.schema)
            self.outlets[index] = Outlet(output, writer, timing, earlier.sent if earlier else 0)

    def write(self, name: str, frame: pl.DataFrame) -> None:
        if name in self.rows:
            first_row, self.rows[name] = self.rows[name], self.rows[name] + frame.height
            for outlet in self.outlets.values():
                if outlet.output.name == name:
                    outlet.write(frame, first_row)

    def commit(self, wanted: Callable[[Output], bool] = bool) -> Iterator[None]:
        """Make outputs final, pausing after each write. Files go first: a reader may leave."""
        for index in sorted(self.outlets, key=lambda i: not self.outlets[i].writer.revocable):
            outlet = self.outlets[index]
            if wanted(outlet.output):
                yield from outlet.commit()
                self.outlets.pop(index).forget()

    def abandon(self) -> None:
        """Drop whatever was not committed."""
        while self.outlets:
            _, outlet = self.outlets.popitem()
            outlet.forget()
            outlet.writer.abort()
