"""Places the boxes of a graph in rows, so that every edge points down and passes between boxes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean

MARGIN = 20
COLUMN_GAP = 28
ROW_GAP = 40
_SWEEPS = 4


@dataclass(eq=False)
class Box:
    """`x` is its middle and `y` its top. One with no width is where an edge crosses a row."""

    width: float
    height: float
    row: int
    inputs: list[Box] = field(default_factory=list)
    dashed: bool = False
    """Whether the edge that passes through it is."""
    x: float = 0
    y: float = 0


def arrange(boxes: Sequence[Box], left_margin: float) -> list[Box]:
    """Place boxes, each in a row below its inputs. Return them with the crossings added."""
    rows = _rows(boxes)
    placed = [box for row in rows for box in row]
    readers: dict[Box, list[Box]] = defaultdict(list)
    for box in placed:
        for source in box.inputs:
            readers[source].append(box)
    for row in rows:
        _pack(row, [box.inputs for box in row])
    for _ in range(_SWEEPS):
        for row in reversed(rows):
            _pack(row, [readers[box] for box in row])
        for row in rows[1:]:
            _pack(row, [box.inputs for box in row])

    left = min((box.x - box.width / 2 for box in placed), default=0)
    top: float = MARGIN
    for row in rows:
        height = max(box.height for box in row)
        for box in row:
            box.x, box.y = box.x - left + left_margin, top
            box.height = box.height or height
        top += height + ROW_GAP
    return placed


def _rows(boxes: Sequence[Box]) -> list[list[Box]]:
    rows: dict[int, list[Box]] = defaultdict(list)
    for box in boxes:
        rows[box.row].append(box)
        for index, source in enumerate(box.inputs):
            for between in range(source.row + 1, box.row):
                box.inputs[index] = Box(0, 0, between, [box.inputs[index]], box.dashed)
                rows[between].append(box.inputs[index])
    return [rows[number] for number in sorted(rows)]


def _pack(row: Sequence[Box], neighbours: Sequence[Sequence[Box]]) -> None:
    """Put each box of a row as near to the middle of its neighbours as the others allow."""
    wishes = {
        box: fmean(other.x for other in near) if near else box.x
        for box, near in zip(row, neighbours, strict=True)
    }
    # Boxes that would overlap form a run, which moves as one to the mean of their wishes.
    offsets: dict[Box, float] = {}
    runs: list[tuple[float, list[Box]]] = []
    edge = 0.0
    for box in sorted(row, key=lambda box: (wishes[box], box.x)):
        offsets[box] = edge + box.width / 2
        edge += box.width + COLUMN_GAP
        shift, run = wishes[box] - offsets[box], [box]
        while runs and runs[-1][0] > shift:
            earlier_shift, earlier = runs.pop()
            shift = fmean([earlier_shift, shift], [len(earlier), len(run)])
            run = earlier + run
        runs.append((shift, run))
    for shift, run in runs:
        for box in run:
            box.x = offsets[box] + shift
