"""Handing results to their writers, so that a run can start again with nothing written twice."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from tidegate.connectors import Writer
from tidegate.runtime.frame_file import FrameFile
from tidegate.runtime.outputs import Output

HELD_IN_MEMORY = 4 << 20
"""The bytes of one output that are held back in memory, before they go to disk."""
_HELD_FRAMES = 256


class Held:
    """The rows of an output that cannot take back what it was given, until they are final."""

    def __init__(self) -> None:
        self._older = FrameFile()
        self._newer: list[pl.DataFrame] = []
        self._size = 0.0

    def write(self, frame: pl.DataFrame) -> None:
        self._newer.append(frame)
        self._size += frame.estimated_size()
        if self._size > HELD_IN_MEMORY or len(self._newer) > _HELD_FRAMES:
            self._older.append(pl.concat(self._newer, rechunk=True))
            self._newer, self._size = [], 0

    def frames(self) -> Iterator[pl.DataFrame]:
        yield from (self._older[index] for index in range(len(self._older)))
        if self._newer:
            yield pl.concat(self._newer)

    def close(self) -> None:
        self._older.close()


@dataclass
class Outlet:
    output: Output
    writer: Writer
    held: Held | None = None
    sent: int = 0
    """The rows that were given to a writer that cannot take them back."""

    def suits(self, output: Output) -> bool:
        """Whether it should go on as the writer of the next attempt's output."""
        old, new = self.output.node.schema, output.node.schema
        return not self.writer.revocable and (old.names == new.names if self.sent else old == new)

    def write(self, frame: pl.DataFrame, first_row: int) -> None:
        if self.held is not None:
            self.held.write(frame)
        elif self.writer.revocable:
            self.writer.write(frame)
        elif first_row + frame.height > self.sent:
            self.writer.write(frame.slice(self.sent - first_row))
            self.sent = first_row + frame.height

    def forget_held(self) -> None:
        if self.held is not None:
            self.held.close()
            self.held = None


class Delivery:
    """The writers of one run. They outlast its restarts."""

    def __init__(self) -> None:
        self.rows: dict[str, int] = {}
        self.outlets: dict[int, Outlet] = {}

    def start(self, outputs: Sequence[Output], *, hold: bool, resume: bool) -> None:
        """Begin an attempt. Unless it resumes the last, it gives the earlier rows again."""
        if not resume:
            self.rows = {output.name: 0 for output in outputs if output.open}
        for index, output in enumerate(outputs):
            if output.open is None:
                continue
            earlier = self.outlets.get(index)
            if earlier is not None:
                earlier.forget_held()
            if earlier is None or not earlier.suits(output):
                if earlier is not None:
                    earlier.writer.abort()
                writer = output.open(output.node.schema)
                self.outlets[index] = Outlet(output, writer, sent=earlier.sent if earlier else 0)
            if hold and not self.outlets[index].writer.revocable:
                self.outlets[index].held = Held()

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
                for frame in outlet.held.frames() if outlet.held else ():
                    outlet.writer.write(frame)
                    yield
                outlet.writer.close()
                self.outlets.pop(index).forget_held()

    def abandon(self) -> None:
        """Drop whatever was not committed."""
        while self.outlets:
            _, outlet = self.outlets.popitem()
            outlet.forget_held()
            outlet.writer.abort()
