"""Contexts that sample, map and reduce in key groups."""

from dataclasses import dataclass, replace
from random import Random

import polars as pl
import pytest

from tests.contexts.scripted import Scenario, Script
from tests.contexts.test_against_a_loop import SOURCES, When
from tests.partitioning.groups import WAYS, agreed, keyed
from tidegate.engines.embedded.steps.shares import step


@dataclass
class Tracing(Script):
    """Its map says where each pair came from, as a user's does. It also mixes keys."""

    def start(self, zone):
        playing = super().start(zone)
        untraced = playing.map

        def traced(contract, pairs):
            parts = [untraced(contract, pairs[n]) for n in range(pairs.height)]
            if "origin" in pairs.columns:
                origins = pairs["origin"]
                parts = [
                    each.with_columns(origin=pl.lit(origins[n], pl.Int64))
                    for n, each in enumerate(parts)
                ]
            mixed = pl.when(pl.col("value") % 2 == 0).then(pl.lit("even")).otherwise("key")
            return pl.concat(parts).with_columns(key=mixed)

        playing.map = traced
        return playing


def any_when(dice):
    period = dice.choice([None, 2, 3])
    return When(
        dice.choice(list(SOURCES)),
        period,
        dice.choice([None, 2, 5]) if period else None,
        dice.choice([None, 6, 6]),
        True,
        *(dice.random() < chance for chance in (0.4, 0.5, 0.7, 0.4)),
    )


def any_readings(dice):
    """Instances move between lots, say nothing, and come late."""
    now, rows = dice.randrange(8), []
    for _ in range(dice.choice([0, 3, 25, 25, 25])):
        now += dice.choice([0, 0, 0, 1, 1, 2, 9])
        time, id_ = now - dice.choice([0, 0, 0, 1, 2, 7]), dice.choice([*"abcde", None])
        rows.append((time, id_, dice.choice([*"nsew", None]), dice.choice([None, *range(9)])))
    return rows


def scenario(design, dice, scripts=None):
    rows = {name: any_readings(dice) for name in SOURCES}
    return Scenario(design, scripts or {"C": Tracing()}, rows, delay=dice.choice([0, 1, 3]))


@pytest.mark.parametrize("seed", range(12))
def test_generated_contracts(seed, turn):
    dice = Random(seed + turn)
    whens = [any_when(dice) for _ in range(dice.randint(1, 2))]
    print(*whens, sep="\n")
    design = f"context C as String {{ {' '.join(map(str, whens))} }}"
    agreed(scenario(design, dice), in_order=True, ways=[WAYS[seed % 3]])


PERIODIC = When("Sensor", 2, None, None, True, False, False, True, False)
PROVIDED = replace(PERIODIC, period=None, every=6)


@pytest.mark.parametrize(
    ("when", "split"),
    [
        (PERIODIC, ["Sample", "Reduce"]),
        (replace(PERIODIC, maps=True, every=6), ["Sample", "Reduce"]),
        (replace(PERIODIC, snapshots=True), ["Sample", "Moves", "Reduce"]),
        (replace(PERIODIC, snapshots=True, maps=True), ["Sample", "Moves", "Map", "Reduce"]),
        (replace(PERIODIC, reduces=False, gets=True), ["LastReadings"]),
        (replace(PROVIDED, maps=True), ["Reduce"]),
        (replace(PROVIDED, snapshots=True), ["Moves", "Reduce"]),
        (replace(PROVIDED, every=None), []),
    ],
    ids=str,
)
def test_what_runs_by_key(when, split, turn, tmp_path):
    query = scenario(f"context C as String {{ {when} }}", Random(5 + turn))
    assert [kind for kind in keyed(query.plan) if kind != "Recall"] == split
    assert agreed(query, in_order=True, ways=WAYS[1:], restored_in=tmp_path).rows or turn


def test_a_pulled_context_is_split_too(turn):
    design = """context P as String {
        when periodic level from Sensor <3 s> grouped by lot with reduce as Integer no publish;
        when required; }
    context C as String { when provided co from Gauge get P always publish; }"""
    reduced = []

    def remembering(call):
        reduced[:] = call.rows or reduced * (call.number > 1)
        return [(str(reduced),)] * call.contract

    query = scenario(design, Random(5 + turn), {"P": Script(remembering), "C": Script()})
    assert {"Sample", "Reduce"} <= set(keyed(query.plan))
    agreed(query, in_order=True)


def test_the_groups_of_a_stream_are_its_instances(turn):
    design = """context C as String {
        when periodic totals <4 s> grouped by lot with map as Integer always publish; }"""
    sql = """CREATE STREAM totals AS SELECT lot, COUNT(*) AS n FROM TUMBLE(Sensor, ts, '2 s')
        GROUP BY lot, window_end; SELECT * FROM C"""
    script = Tracing(map=lambda key, value: [(key, value[1]), (key, 8)])
    rows = {"Sensor": any_readings(Random(5 + turn))}
    query = Scenario(design, {"C": script}, rows, sql, delay=1)
    assert "Sample" in keyed(query.plan)
    agreed(query, in_order=True)


def test_a_round_holds_few_samples_however_many_periods_its_rows_span(monkeypatch):
    """A gap is one sample. So is each of the periods in which just one instance speaks."""
    crowd = [(0, f"s{number}", f"lot{number}", 1) for number in range(30)]
    sparse = [(2000 + 2 * number, "s0", "lot0", number) for number in range(40)]
    design = f"context C as String {{ {replace(PERIODIC, every=1000)} }}"
    heights, given = [], step.ShareStep.given

    def noted(self, turn):
        rows = given(self, turn)
        heights.append(0 if rows is None else rows.height)
        return rows

    monkeypatch.setattr(step.ShareStep, "given", noted)
    query = Scenario(design, {"C": Script()}, {"Sensor": crowd + sparse})
    agreed(query, in_order=True, ways=[(1, 1000, None)])
    assert 30 <= max(heights) <= 10 * 30
