"""Random rules on random rows, beside a loop that takes one row, rule and key at a time."""

import json
import math
from collections import defaultdict
from dataclasses import dataclass
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.engine.streams import seeded
from tests.lang.designs import compile_design
from tests.rules.playing import Player
from tidegate.engines.embedded.steps.rules import cooldowns, keys, step, subjects

DESIGN = """
stream S { ts : Timestamp  n : Integer  k : String  g : Integer  a : Float  b : Integer }
action Notes { Note(n as Integer); Share(n as Integer, share as Float); }
device Log { action Notes; }
"""
FAILS = "fails"


def above(x, limit):
    return None if x is None else math.isnan(x) or x > limit


def negated(x):
    return x if x in (None, FAILS) else not x


def conjoined(x, y):
    return next((each for each in (False, FAILS, None) if x is each or y is each), True)


def share(row):
    return None if row["b"] is None else FAILS if row["b"] == 0 else 6 / row["b"]


CONDITIONS = {
    "a > {}": lambda row, c: above(row["a"], c),
    "{} >= a": lambda row, c: negated(above(row["a"], c)),
    "b = {}": lambda row, c: None if row["b"] is None else row["b"] == c,
    "b > {}": lambda row, c: above(row["b"], c),
    "a > {} AND b > 0": lambda row, c: conjoined(above(row["a"], c), above(row["b"], 0)),
    "k = 'x' OR NOT b > {}": lambda row, c: negated(
        conjoined(row["k"] and row["k"] != "x", above(row["b"], c))
    ),
    "6 / b > {} + 2": lambda row, c: FAILS if share(row) is FAILS else above(share(row), c + 2),
    "6 / b > 3 AND a > {}": lambda row, c: conjoined(
        FAILS if share(row) is FAILS else above(share(row), 3), above(row["a"], c)
    ),
}
KEYS = {
    "": lambda row: None,
    "per k": lambda row: row["k"],
    "per g, k": lambda row: f"{row['g']}/{row['k'] or chr(92) + 'N'}",
}


@dataclass
class Rule:
    kind: str
    per: str
    when: tuple
    when_for: int
    until: tuple | None
    until_for: int
    cooldown: int
    shares: bool

    def text(self, name):
        action = "Share(n, 6 / b)" if self.shares and self.kind != "silent" else "Note(n)"
        lines = [self.per, f"cooldown {self.cooldown} s", f"execute Log.{action}"]
        if self.kind == "silent":
            lines.append(f"when silent {self.when_for + 1} s")
        else:
            lasting = f" for {self.when_for} s" * (self.kind == "alarm")
            lines.append(f"when {self.when[0].format(self.when[1])}{lasting}")
        if self.kind == "alarm" and self.until:
            lines.append(f"until {self.until[0].format(self.until[1])} for {self.until_for} s")
        if self.kind != "policy":
            lines.append("on clear execute Log.Note(n)")
        head = "policy" if self.kind == "policy" else "alarm"
        return f"{head} {name} {{\n from S\n" + "\n".join(lines) + "\n}\n"

    def test(self, row):
        when = CONDITIONS[self.when[0]](row, self.when[1])
        until = negated(when)
        if self.kind == "alarm" and self.until:
            until = CONDITIONS[self.until[0]](row, self.until[1])
        if self.shares and share(row) is FAILS:
            when = conjoined(when, FAILS)
        return when, until


@dataclass
class Cell:
    clock: float = -math.inf
    raised: bool = False
    acknowledged: bool = False
    since: float = 0
    due: float | None = None
    row: dict | None = None
    acted: float = -math.inf


class Loop:
    def __init__(self, rules, delay):
        self.rules, self.delay = rules, delay
        self.cells = defaultdict(Cell)
        self.latest = -math.inf
        self.changes, self.requests, self.rejected = [], [], set()

    def run(self, events):
        for place, (stream, row) in enumerate(events):
            if stream == "S":
                self.take(row, place)
                self.latest = max(self.latest, row["ts"])
                self.expire(self.latest - self.delay, list(self.cells))
            else:
                self.acknowledge(row)
        self.expire(self.latest, list(self.cells))

    def take(self, row, place):
        met = max(row["ts"], self.latest - self.delay)
        names = [(number, KEYS[rule.per](row)) for number, rule in enumerate(self.rules)]
        due, caused = [], []
        for name, rule in zip(names, self.rules, strict=True):
            cell = self.cells[name]
            cell.clock = max(cell.clock, met) if rule.kind != "policy" or rule.cooldown else met
            due += self.due(name, cell.clock)
        self.announce(due)
        for name, rule in zip(names, self.rules, strict=True):
            if rule.kind != "silent" and FAILS in rule.test(row):
                self.rejected.add(place)
            else:
                caused += self.apply(name, rule, row)
        self.announce(caused)

    def apply(self, name, rule, row):
        cell = self.cells[name]
        if rule.kind == "silent":
            changes = [self.flip(name, cell.clock, row)] if cell.raised else []
            cell.due, cell.row = cell.clock + rule.when_for + 1, row
            return changes
        when, until = rule.test(row)
        if rule.kind == "policy":
            return [(cell.clock, name, "fire", row)] if when else []
        holds, wait = (
            (until, rule.until_for * bool(rule.until)) if cell.raised else (when, rule.when_for)
        )
        if holds and not wait:
            return [self.flip(name, cell.clock, row)]
        if holds:
            cell.due, cell.row = cell.clock + wait if cell.due is None else cell.due, row
        elif holds is not None:
            cell.due = None
        return []

    def due(self, name, time):
        cell = self.cells[name]
        if cell.due is None or cell.due > time:
            return []
        if self.rules[name[0]].kind == "silent" and cell.due == time:
            return []
        return [self.flip(name, cell.due, cell.row)]

    def expire(self, time, names):
        self.announce([change for name in names for change in self.due(name, time)])

    def flip(self, name, time, row):
        cell = self.cells[name]
        cell.raised, cell.due, cell.acknowledged, cell.since = not cell.raised, None, False, time
        return time, name, "raise" if cell.raised else "clear", row

    def acknowledge(self, row):
        cell = self.cells[int(row["alarm"][1:]), row["key"]]
        if cell.raised and not cell.acknowledged:
            cell.acknowledged = True
            time = max(row["time"], cell.since, self.latest - self.delay)
            self.changes.append((time, row["alarm"].upper(), row["key"], "acknowledged"))

    def announce(self, changes):
        for time, (number, key), kind, row in sorted(
            changes, key=lambda c: (c[0], c[1][0], c[1][1] or "")
        ):
            cell = self.cells[number, key]
            if kind != "fire":
                self.changes.append(
                    (time, f"R{number}", key, "raised" if kind == "raise" else "cleared")
                )
            cooldown = self.rules[number].cooldown
            held = kind != "clear" and cooldown > 0 and time < cell.acted + cooldown
            if kind != "clear" and not held:
                cell.acted = time
            self.requests.append((time, f"R{number}", key, kind, row["n"], held))


conditions = st.tuples(st.sampled_from(list(CONDITIONS)), st.integers(0, 2))
lengths = st.sampled_from([0, 0, 1, 2, 5])
rules = st.builds(
    Rule,
    st.sampled_from(["alarm", "alarm", "alarm", "policy", "silent"]),
    st.sampled_from(list(KEYS)),
    conditions,
    lengths,
    st.none() | conditions,
    lengths,
    lengths,
    st.booleans(),
)


@st.composite
def cases(draw):
    book = draw(st.lists(rules, min_size=1, max_size=6))
    return book, _events(book, draw(st.integers(0, 2**32)))


def _events(book, seed):
    pick, events, now = Random(seed), [], 0
    row = {"a": 0.0, "b": 1}
    for number in range(pick.randrange(60)):
        now += pick.choice([0, 0, 1, 1, 1, 2, 7])
        row = row | {"ts": now - pick.choice([0, 0, 0, 1, 3, 9]), "n": number}
        row |= {"k": pick.choice(["x", "x", "y", None]), "g": pick.choice([1, 1, 1, 2])}
        if pick.random() < 0.5:
            row["a"] = pick.choice([0.0, 1.0, 2.0, 3.0, math.nan, None])
        if pick.random() < 0.5:
            row["b"] = pick.choice([0, 1, 2, 3, None])
        events.append(("S", row))
        alarms = [number for number, rule in enumerate(book) if rule.kind != "policy"]
        if alarms and pick.random() < 0.1:
            number = pick.choice(alarms)
            key = KEYS[book[number].per](row)
            events.append(("acknowledgements", {"time": now, "alarm": f"r{number}", "key": key}))
    return events


@pytest.fixture(scope="module", autouse=True)
def _small_limits():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(step, "TESTS_AT_ONCE", 40)
        patch.setattr(keys, "FEWEST_TO_SWEEP", 1)
        patch.setattr(cooldowns, "FEWEST_TO_SWEEP", 1)
        patch.setattr(keys, "FEW_ROWS", 4)
        patch.setattr(subjects, "FEW_ROWS", 4)
        yield


def _compiled(book):
    return compile_design(DESIGN + "".join(rule.text(f"R{n}") for n, rule in enumerate(book)))


@settings(seeded, max_examples=60)
@given(cases(), st.sampled_from([0, 2, 100]))
def test_rules_do_what_the_loop_does(case, delay):
    book, events = case
    loop = Loop(book, delay)
    loop.run(events)
    played = Player(_compiled(book), delay).play(events)
    assert played.changes == loop.changes
    requests = [
        (
            r["time"],
            r["rule"],
            r["key"],
            r["kind"],
            json.loads(r["args"])["n"],
            bool(r["suppressed"]),
        )
        for r in played.requests
    ]
    assert requests == loop.requests
    assert played.rejected.keys() == loop.rejected
    assert len({(r["rule"], r["action"], r["cause"]) for r in played.requests}) == len(requests)


@settings(seeded, max_examples=10)
@given(cases(), st.sampled_from([0, 2, 100]))
def test_batches_and_restores_change_nothing(case, delay):
    book, events = case
    catalog = _compiled(book)
    whole = Player(catalog, delay).play(events)
    assert Player(catalog, delay).play(events, [7]) == whole
    assert Player(catalog, delay).play(events, [1]) == whole
    assert Player(catalog, delay).play(events, [1, 2, 6], restoring=True) == whole


@settings(seeded, max_examples=12)
@given(cases(), st.sampled_from([0, 2, 100]))
def test_other_rules_change_nothing(case, delay):
    book, events = case
    together = Player(_compiled(book), delay).play(events)
    alone = Player(_compiled(book[:1]), delay).play(events)
    assert [row for row in together.alarms if row["alarm"] == "R0"] == alone.alarms
    assert [row for row in together.requests if row["rule"] == "R0"] == alone.requests
