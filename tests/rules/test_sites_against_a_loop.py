"""Generated rules with the lines for real sites, on files and live, beside the plain loop."""

import json
from collections import defaultdict
from random import Random

import pytest

from tests.lang.designs import compile_design
from tests.live.virtual import compiled, until
from tests.rules.playing import ALL_ROWS, SECOND, START, Player, seconds
from tests.rules.sites import END, by_the_loop, random_case
from tidegate.engines.embedded.steps.rules import keys, step
from tidegate.project.settings.layers import Layer
from tidegate.runtime.live.virtual import VirtualRun


@pytest.fixture(autouse=True)
def _small_limits(monkeypatch):
    monkeypatch.setattr(step, "TESTS_AT_ONCE", 40)
    monkeypatch.setattr(keys, "FEWEST_TO_SWEEP", 1)


def by_key(alarms, requests):
    told, asked = defaultdict(list), defaultdict(list)
    for row in alarms:
        told[row["alarm"], row["key"]].append((row["time"], row["state"]))
    for row in requests:
        (value,) = json.loads(row["args"]).values()
        held = bool(row.get("suppressed") or row.get("reason"))
        asked[row["rule"], row["key"]].append((row["time"], row["kind"], value, held))
    return told, asked


def in_no_order_of_time(events, seed):
    """Each stream keeps its own order, as files that are read side by side do."""
    pick, streams = Random(seed), defaultdict(list)
    for event in events:
        streams[event[0]].append(event)
    mixed = []
    while left := [name for name, own in streams.items() if own]:
        own, count = streams[pick.choice(left)], pick.choice([1, 5, 40])
        mixed += own[:count]
        del own[:count]
    return mixed


@pytest.mark.parametrize("seed", range(30))
def test_on_files_they_do_what_the_loop_does(seed):
    design, rules, events = random_case(seed)
    played = Player(compile_design(design), seed % 3).play(in_no_order_of_time(events, seed))
    assert by_key(played.alarms, played.requests) == by_the_loop(rules, events)
    causes = {(r["rule"], r["action"], r["cause"]) for r in played.requests}
    assert len(causes) == len(played.requests)


@pytest.mark.parametrize("seed", range(100, 104))
def test_batches_and_restores_change_nothing_even_for_late_rows(seed):
    design, _, events = random_case(seed)
    pick, catalog = Random(seed), compile_design(design)
    late = [(name, row | {"ts": row["ts"] - pick.choice([0, 0, 0, 1, 8])}) for name, row in events]
    late = in_no_order_of_time(late, seed)
    whole = Player(catalog, seed % 3).play(late, [ALL_ROWS])
    assert whole.requests
    assert Player(catalog, seed % 3).play(late, [7]) == whole
    assert Player(catalog, seed % 3).play(late, [1], restoring=True) == whole


def played_live(design, events, *, restarting):
    """With no delay, as an acknowledgement overtakes the timers that wait for the watermark."""
    names = ("S", "Door", "Acks")
    inputs = [(name, Layer({"url": f"mqtt://localhost/{name}", "delay": "0 s"})) for name in names]
    program = compiled(tide=design, inputs=inputs)
    with VirtualRun(program, start=START) as run:
        for number, (stream, row) in enumerate(events):
            until(run, row["ts"])
            run.send(stream, row | {"ts": START // SECOND + row["ts"]})
            if restarting and number % 7 == 3:
                run.restart()
        until(run, END + 6)
        actions = run.take("actions").unique("id", keep="first", maintain_order=True)
        return [seconds(each, "time").to_dicts() for each in (run.take("alarms"), actions)]


@pytest.mark.parametrize("seed", range(200, 204))
def test_live_on_a_virtual_clock_they_do_what_the_loop_does(seed):
    design, rules, events = random_case(seed)
    found = played_live(design, events, restarting=seed % 2)
    before_the_end = ([row for row in rows if row["time"] < END] for rows in found)
    expected = [
        {name: own for name, rows in each.items() if (own := [x for x in rows if x[0] < END])}
        for each in by_the_loop(rules, events)
    ]
    assert list(by_key(*before_the_end)) == expected
