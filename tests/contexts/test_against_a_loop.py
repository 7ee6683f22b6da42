"""Generated contracts and readings, against a loop that does what the manual says."""

import json
from collections import defaultdict
from dataclasses import dataclass

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.contexts.scripted import Scenario, Script, mapped, reduced, seconds

# Compiling raises the recursion limit, which Hypothesis does not allow within a test.
Scenario("", {}, {}, "SELECT 1")

SOURCES = {"Sensor": "level", "Gauge": "co"}
QUICK = {"deadline": None, "derandomize": True, "suppress_health_check": list(HealthCheck)}


@dataclass
class When:
    device: str
    period: int | None
    max_age: int | None
    every: int | None
    grouped: bool
    snapshots: bool
    maps: bool
    reduces: bool
    gets: bool

    def __str__(self):
        words = [f"{SOURCES[self.device]} from {self.device}"]
        words = (
            ["when periodic", *words, f"<{self.period} s>"]
            if self.period
            else ["when provided", *words]
        )
        words += [f"max age <{self.max_age} s>"] * bool(self.max_age)
        words += ["get co from Gauge"] * self.snapshots
        words += ["grouped"] * bool(self.grouped or self.every) + ["by lot"] * self.grouped
        words += [f"every <{self.every} s>"] * bool(self.every)
        words += ["with"] * (self.maps or self.reduces)
        words += ["map as Integer"] * self.maps + ["reduce as Integer"] * self.reduces
        words += ["get level from Sensor"] * self.gets
        return " ".join([*words, "always publish;"])


@st.composite
def whens(draw):
    period, grouped = draw(st.sampled_from([None, 2, 3])), draw(st.booleans())
    return When(
        draw(st.sampled_from(list(SOURCES))),
        period,
        draw(st.sampled_from([None, 2, 5])) if period else None,
        draw(st.sampled_from([None, 6])),
        grouped,
        *(grouped and draw(st.booleans()) for _ in range(3)),
        draw(st.booleans()),
    )


readings = st.lists(
    st.tuples(
        st.integers(0, 16),
        st.sampled_from(["a", "b", "a much longer name"]),
        st.sampled_from(["north", "south"]),
        st.none() | st.integers(0, 9) | st.integers(0, 9),
    ),
    max_size=9,
)
inputs = st.fixed_dictionaries({"Sensor": readings, "Gauge": readings})
contracts = st.lists(whens(), min_size=1, max_size=3)


def latest(rows, until, since=None):
    held = {row[1]: row for row in rows if row[0] <= until and row[3] is not None}
    return [list(row) for _, row in sorted(held.items()) if since is None or row[0] >= since]


def ends(rows, length):
    first, last = rows[0][0] // length, rows[-1][0] // length
    return [(period + 1) * length for period in range(first, last + 1)]


def deliveries(when, rows):
    """Yield the time of each, the instant that it belongs to, and its rows or pairs."""
    own = rows[when.device]
    if when.period:
        moments = [
            (end, end - 0.5, when.max_age and end - when.max_age) for end in ends(own, when.period)
        ]
        given = [(latest(own, *moment[1:]), moment) for moment in moments]
    else:
        given = [([list(row)], (row[0], row[0], None)) for row in own if row[3] is not None]
    for sample, (time, instant, since) in given:
        if when.grouped:
            gauges = latest(rows["Gauge"], instant, since)
            sample = [pair for row in sample for pair in pairs(when, row, gauges)]
        yield time, instant, sample


def pairs(when, row, gauges):
    _, _, lot, value = row
    if when.snapshots:
        value = [value, [gauge[3] for gauge in gauges if gauge[2] == lot]]
    return mapped(lot, value) if when.maps else [(lot, value)]


def finished(when, rows):
    if not when.grouped:
        return rows
    groups = defaultdict(list)
    for key, value in sorted(rows, key=lambda pair: pair[0]):
        groups[key].append(value)
    if when.reduces:
        return [[key, reduced(values)] for key, values in groups.items()]
    return [[key, value] for key, values in groups.items() for value in values]


def expected(whens, rows):
    calls = []
    for number, when in enumerate(whens):
        if not rows[when.device]:
            continue
        delivered = list(deliveries(when, rows))
        batches = [(time, sample) for time, _, sample in delivered]
        if every := when.every:
            batches = [
                (end, [row for _, at, each in delivered if end - every <= at < end for row in each])
                for end in ends(rows[when.device], every)
            ]
        is_reading = not (when.period or when.every)
        for time, batch in batches:
            pulled = [latest(rows["Sensor"], time)] * when.gets
            calls.append((time, is_reading, number, finished(when, batch), pulled))
    calls.sort(key=lambda call: call[:3])
    return [[time, [count, *rest]] for count, (time, _, *rest) in enumerate(calls, 1)]


def scenario(whens, rows, delay=None):
    design = f"context C as String {{ {' '.join(map(str, whens))} }}"
    return Scenario(design, {"C": Script()}, rows, delay=delay)


def published(result):
    return [[time, json.loads(text)] for time, text in seconds(result.rows)]


@settings(max_examples=70, **QUICK)
@given(contracts, inputs)
def test_contracts_on_rows_in_order(whens, rows):
    rows = {name: sorted(each, key=lambda row: row[0]) for name, each in rows.items()}
    result = scenario(whens, rows).result()
    assert published(result) == expected(whens, rows)
    assert not result.late


@settings(max_examples=8, **QUICK)
@given(contracts, inputs, st.sampled_from([0, 3]))
def test_disorder_gives_one_result_however_it_is_batched_or_restored(tmp_path, whens, rows, delay):
    calls = published(scenario(whens, rows, delay).result(tmp_path))
    for number, when in enumerate(whens):
        if not (when.period or when.grouped):
            given = [row for _, call in calls if call[1] == number for row in call[2]]
            assert sorted(given) == sorted(list(r) for r in rows[when.device] if r[3] is not None)


@settings(max_examples=40, **QUICK)
@given(readings.filter(bool), st.sampled_from([1, 4]))
def test_a_late_row_is_counted_and_holds_from_the_first_open_period(rows, delay):
    watermark, counted, late = -100, [], set()
    for number, row in enumerate(rows, 1):
        counted.append((max(row[0], watermark), row))
        if row[0] // 3 < watermark // 3 and row[3] is not None:
            late.add(("Sensor", number))
        watermark = max(watermark, row[0] - delay)
    samples = [
        latest(sorted((row for since, row in counted if since < end), key=lambda r: r[0]), end)
        for end in ends(sorted(counted, key=lambda each: each[0]), 3)
    ]
    when = When("Sensor", 3, None, None, *[False] * 5)
    result = scenario([when], {"Sensor": rows}, delay).result()
    assert [call[2] for _, call in published(result)] == samples
    assert result.late == late
