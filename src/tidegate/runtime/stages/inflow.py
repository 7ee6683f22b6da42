"""One port of one key group: its rows in the order of events, and its stream's watermark."""

import json
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import astuple, dataclass

import numpy as np
import polars as pl

from tidegate.columnar.arrays import Ints, integers
from tidegate.columnar.frames import end_to_end, with_arrays, without
from tidegate.engines.embedded.batch import MET
from tidegate.engines.embedded.progress import END_OF_TIME, NO_WATERMARK
from tidegate.engines.embedded.sorting import ascending, sorted_rows
from tidegate.plan.nodes import SortKey
from tidegate.plan.windows import MILLISECOND
from tidegate.runtime.records.sorting import sorted_by
from tidegate.runtime.stages.pacing import LEAST_IDLE, kept_up
from tidegate.runtime.stages.parcels import AT, MARK, TIE, TURN, Marker, Parcel, Place
from tidegate.runtime.stages.runs import merged_runs


@dataclass
class _Lane:
    watermark: int = NO_WATERMARK
    active_until: int = NO_WATERMARK
    """The arrival time up to which it holds the stream's watermark back."""


class Inflow:
    """It is told the markers of a batch, and then given its parcels."""

    def __init__(self, *, live: bool, ties: Iterable[SortKey]) -> None:
        """A stream that is `live` does not end when some of its feeds do."""
        self.watermark = NO_WATERMARK
        """As far as the steps have been told."""
        self.end: Place | None = None
        """Where in this batch the stream ends, if it does."""
        self._live, self._ties = live, [*ascending([AT, TURN]), *ties]
        self._lanes: dict[str, _Lane] = {}
        self._silent_since: int | None = None
        """When a batch first had rows of a stream that it follows, and none of its own."""
        self._markers: Mapping[int, Marker] = {}
        self._starts: dict[int, int] = {}
        self._reach, self._lag, self._disordered = NO_WATERMARK, 0, set[str | None]()

    def expect(self, markers: Mapping[int, Marker]) -> None:
        """`markers` are by sender, in order."""
        self._markers = {sender: each for sender, each in markers.items() if not each.pace}
        given, leaders = markers.values(), [each for each in markers.values() if each.pace]
        ends = [marker.end for marker in given if marker.end]
        if not markers or self.watermark == END_OF_TIME:
            return
        if leaders or any(marker.lane is not None for marker in given):
            reach, ended = max(self._follow_lanes(), self._keep_up(leaders)), not self._live
            # A lane ends after its last split, whichever of them moved its watermark last.
            ends = [(self._lanes[m.lane or ""].watermark, m.end[1]) for m in given if m.end]
        else:
            reach, ended = min(marker.watermark for marker in given), len(ends) == len(markers)
        shift = max(marker.shift for marker in given)
        self._lag = min(max(marker.lag for marker in given) + shift, END_OF_TIME)
        moves = reach != NO_WATERMARK and shift != END_OF_TIME
        self._reach = reach - shift if moves else NO_WATERMARK
        self.end = max(ends) if ended else None

    def watermarks(self, at: Ints) -> Ints:
        """Return the watermark at each of these places of the run, which ascend."""
        if self._lag == END_OF_TIME or self._reach <= self.watermark:
            return np.full(len(at), self.watermark)
        return np.clip(at - self._lag, self.watermark, self._reach)

    @property
    def lag(self) -> int | None:
        return None if self._lag == END_OF_TIME else self._lag

    @property
    def reach(self) -> int:
        """The watermark after all the rows of the batch, short of an end."""
        return max(self._reach, self.watermark)

    def ordered(self, parcels: Iterable[Parcel]) -> Iterator[pl.DataFrame]:
        """Yield the rows by place. Those that may be late have the watermark that they met."""
        frames: Iterator[pl.DataFrame] = map(self._placed, parcels)
        runs = {sender: marker.lane or sender for sender, marker in self._markers.items()}
        ties = [] if self._starts else self._ties
        if self._disordered or not all(m.ascends or m.lane for m in self._markers.values()):
            frames = sorted_by(AT, frames)
            if ties:
                frames = (sorted_rows(rows, ties) for rows in _whole_instants(frames))
        elif len(set(runs.values())) > 1:
            frames = merged_runs(parcels, lambda each: runs.get(each.sender), self._placed, ties)
        for rows in frames:
            rows = without(rows, *(name for name in rows.columns if name.startswith(TIE)))
            is_timely = MET in rows.columns and rows[MET].max() == NO_WATERMARK
            yield without(rows, MET) if is_timely else rows

    def save(self) -> pl.DataFrame:
        lanes = {name: astuple(lane) for name, lane in self._lanes.items()}
        return pl.DataFrame({"inflow": [json.dumps([self.watermark, self._silent_since, lanes])]})

    def load(self, saved: pl.DataFrame) -> None:
        self.watermark, self._silent_since, lanes = json.loads(saved.item())
        self._lanes = {name: _Lane(*values) for name, values in lanes.items()}

    def _follow_lanes(self) -> int:
        """Find the watermark that each split starts from, and return the stream's after them."""
        for sender, marker in self._markers.items():
            lane = self._lanes.setdefault(marker.lane or "", _Lane())
            self._starts[sender] = max(lane.watermark, self.watermark)
            steps_back = marker.least is not None and marker.least < lane.watermark
            if marker.sorts and (steps_back or not marker.ascends):
                self._disordered.add(marker.lane)
            lane.watermark = max(lane.watermark, marker.watermark)
            # Messages that were all filtered or rejected count as silence.
            if marker.end is None and marker.watermark != NO_WATERMARK:
                lane.active_until = marker.arrived + max(marker.delay, LEAST_IDLE)
                self._silent_since = None
        if not self._live:
            return max(lane.watermark for lane in self._lanes.values())
        now = max((marker.arrived for marker in self._markers.values()), default=END_OF_TIME)
        active = (lane.watermark for lane in self._lanes.values() if lane.active_until > now)
        return min(active, default=NO_WATERMARK)

    def _keep_up(self, leaders: Collection[Marker]) -> int:
        """Silence counts from a batch, so the time for which the run was stopped starts none."""
        if not leaders or any(each.watermark != NO_WATERMARK for each in self._markers.values()):
            return NO_WATERMARK
        if self._silent_since is None:
            self._silent_since = max(each.arrived for each in leaders)
        own = max((lane.watermark for lane in self._lanes.values()), default=NO_WATERMARK)
        return kept_up(own, self._silent_since, leaders)

    def _placed(self, parcel: Parcel) -> pl.DataFrame:
        rows, marker = parcel.rows, self._markers.get(parcel.sender, Marker())
        if not self._starts:
            # A new time column has met no watermark.
            return without(rows, MET) if marker.shift == END_OF_TIME else rows
        marks, met = integers(rows[MARK]), np.full(rows.height, NO_WATERMARK)
        if marker.lane in self._disordered:
            at = marks
        else:
            at = np.maximum(integers(rows[AT]), self._starts[parcel.sender])
            is_behind = (marks + marker.delay - MILLISECOND <= at).any()
            met = at if is_behind and marker.shift != END_OF_TIME else met
        return with_arrays(without(rows, AT, MARK), {AT: at, MET: met})


def _whole_instants(frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Cut frames that are in order anew, so that no two share an `AT`."""
    held: list[pl.DataFrame] = []
    for rows in frames:
        at = integers(rows[AT])
        if last := int(at.searchsorted(at[-1])):
            yield end_to_end([*held, rows.head(last)])
            held = []
        held.append(rows.slice(last))
    if held:
        yield end_to_end(held)
