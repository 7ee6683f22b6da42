"""What one version of a program, with one set of values, would have done."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path

import polars as pl

from tidegate.frozen import frozen
from tidegate.plan.polars_types import INSTANT
from tidegate.plan.windows import DAY, HOUR, MINUTE, SECOND
from tidegate.project.program import Program
from tidegate.runtime.report import Report
from tidegate.tools.backtest.values import Values

SENT = "dry-run"
"""The status of an action that would have been sent."""
_TIME = pl.col("time").to_physical()
_DEED = ["time", "target", "action", "args", "status"]
"""What a device would notice. Renaming a rule changes none of it."""


@frozen
class Trial:
    label: str
    params: Mapping[str, object]
    """Those that are given several values."""
    program: Program
    files: Sequence[Path]
    """Those that it read."""
    report: Report
    values: Values
    all_alarms: pl.DataFrame
    all_actions: pl.DataFrame
    since: int | None
    until: int | None

    @cached_property
    def alarms(self) -> pl.DataFrame:
        return self._in_period(self.all_alarms)

    @cached_property
    def actions(self) -> pl.DataFrame:
        return self._in_period(self.all_actions)

    @cached_property
    def period(self) -> tuple[int, int] | None:
        """The part of the period asked for that the data covers."""
        times = [*self.values.ends]
        for rows in (self.all_alarms, self.all_actions):
            times += rows.select(_TIME.min(), last=_TIME.max()).row(0)
        if not (known := [time for time in times if time is not None]):
            return None
        start = min(known) if self.since is None else max(min(known), self.since)
        end = max(known) if self.until is None else min(max(known), self.until)
        return (start, end) if start <= end else None

    @cached_property
    def spans(self) -> pl.DataFrame:
        """Each `rule` and `key` in alarm, from `start` to `end`, cut to the period."""
        start, end = self.period or (0, -1)
        changes = self.all_alarms.filter(pl.col("state").is_in(["raised", "cleared"]))
        spans = changes.select(
            "key",
            "state",
            rule="alarm",
            start=_TIME.clip(start),
            end=_TIME.shift(-1).over("alarm", "key").fill_null(end).clip(None, end),
        )
        return spans.filter(pl.col("state") == "raised", pl.col("start") <= pl.col("end"))

    @cached_property
    def by_rule(self) -> pl.DataFrame:
        """The raises, time in alarm and actions of each rule and controller."""
        catalog = self.program.catalog
        controllers = [n for n, each in catalog.design.components.items() if each.type is None]
        rules = pl.DataFrame({"rule": [*catalog.rules, *controllers]}, {"rule": pl.String})
        status = pl.col("status")
        for counts in (
            self.alarms.group_by(rule="alarm").agg(raises=(pl.col("state") == "raised").sum()),
            self.spans.group_by("rule").agg(time_in_alarm=(pl.col("end") - pl.col("start")).sum()),
            self.actions.group_by("rule").agg(
                actions=(status == SENT).sum(), held_back=(status != SENT).sum()
            ),
        ):
            rules = rules.join(counts, "rule", "left", maintain_order="left")
        rules = rules.with_columns(pl.exclude("rule").cast(pl.Int64).fill_null(0))
        return rules.cast({"time_in_alarm": pl.Duration("us")})

    @property
    def totals(self) -> pl.DataFrame:
        return self.by_rule.drop("rule").sum()

    def _in_period(self, rows: pl.DataFrame) -> pl.DataFrame:
        if self.since is not None:
            rows = rows.filter(pl.col("time") >= pl.lit(self.since).cast(INSTANT))
        if self.until is not None:
            rows = rows.filter(pl.col("time") < pl.lit(self.until).cast(INSTANT))
        return rows


def differences(old: Trial, new: Trial) -> pl.DataFrame:
    """Return the actions that only one of two versions gives, with a `change` in front."""
    before, after = (
        trial.actions.with_columns(nth=pl.int_range(pl.len()).over(_DEED)) for trial in (old, new)
    )
    only = (
        these.join(those, [*_DEED, "nth"], "anti", nulls_equal=True, maintain_order="left").select(
            pl.lit(change).alias("change"), pl.exclude("nth")
        )
        for change, these, those in (("removed", before, after), ("added", after, before))
    )
    return pl.concat(only).sort("time", maintain_order=True)


def spelt_length(microseconds: int) -> str:
    """Spell a length of time in its two largest units."""
    parts: list[str] = []
    left = microseconds
    for name, unit in (("d", DAY), ("hr", HOUR), ("min", MINUTE), ("s", SECOND)):
        count, left = divmod(left, unit)
        if count or parts:
            parts.append(f"{count:,} {name}" if count else "")
    return " ".join(parts[:2]).strip() or f"{microseconds / SECOND:.2g} s"
