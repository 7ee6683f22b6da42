"""Rules in key groups: the same changes and requests, in the same order, with the same causes."""

from random import Random

import polars as pl
import pytest

from tests.cases.harness import Query
from tests.contexts.scripted import at
from tests.lang.designs import compile_design
from tests.partitioning.groups import WAYS, agreed, keyed
from tests.rules.test_against_a_loop import CONDITIONS, DESIGN, KEYS, Rule, _events
from tidegate.engines.embedded import Feed
from tidegate.plan.nodes import Plan, Scan
from tidegate.plan.polars_types import polars_schema


class Book(Query):
    """A design's alarms or requests, and its inputs' rows as dicts with times in seconds."""

    def __init__(self, node, events, delay):
        self.plan = Plan({"result": node})
        scans = [each for each in self.plan.nodes if isinstance(each, Scan)]
        self.feeds, self.frames = {}, {}
        for scan in sorted(scans, key=lambda each: (bool(each.time), each.name)):
            own = [row for name, row in events if name == scan.name]
            rows = [row | {scan.time: at(row[scan.time])} if scan.time else row for row in own]
            self.feeds[scan.name] = Feed(scan.name, delay * 1_000_000)
            self.frames[scan.name] = pl.DataFrame(rows, polars_schema(scan.schema))


def any_rule(dice):
    when, until = ((dice.choice(list(CONDITIONS)), dice.randrange(3)) for _ in range(2))
    when_for, until_for, cooldown = dice.choices([0, 0, 2, 5], k=3)
    kind, per = dice.choice(["alarm", "alarm", "policy", "silent"]), dice.choice(list(KEYS))
    until = dice.choice([None, until])
    return Rule(kind, per, when, when_for, until, until_for, cooldown, dice.random() < 0.5)


@pytest.mark.parametrize("seed", range(9))
def test_generated_rules(seed, turn):
    dice = Random(seed + turn)
    book = [any_rule(dice) for _ in range(dice.randint(1, 5))]
    text = "".join(rule.text(f"R{number}") for number, rule in enumerate(book))
    print(text)
    events = [event for event in _events(book, seed + turn) if event[0] == "S"]
    catalog, kinds = compile_design(DESIGN + text), {rule.kind for rule in book}
    for node, way in ((catalog.requests, WAYS[1]), (catalog.stream("alarms"), WAYS[seed % 3])):
        query = Book(node, events, dice.choice([0, 2, 100]))
        # Firings of one instant can change places if a round ends among them, or timers differ.
        in_order = way[-1] is None and not kinds >= {"alarm", "silent"}
        agreed(query, in_order=in_order, ways=[way])


def test_an_acknowledgement_finds_the_group_of_its_key():
    catalog = compile_design(DESIGN + "alarm Hot { from S per g, k when b > 1 }")
    rows = [("S", {"ts": n, "g": n, "k": "x", "b": 2}) for n in range(12)]
    keys = [{"time": 20 + n, "alarm": "hot", "key": f"{n}/x"} for n in (0, 0, 3, 5, 8, 40)]
    acks = [("acknowledgements", key) for key in ({"time": 19}, *keys)]
    result = agreed(Book(catalog.stream("alarms"), rows + acks, 0), in_order=True)
    assert [row[2] for row in result.rows if "acknowledged" in row] == ["0/x", "3/x", "5/x", "8/x"]


SITE = """
action Power { On(); }
device Sensor { attribute room as String; source v as Integer; action Power; }
"""
QUIET = "CREATE STREAM busy AS SELECT * FROM Sensor WHERE v > 3;"
MEANS = """CREATE STREAM means AS SELECT room, AVG(v) AS v FROM TUMBLE(Sensor, ts, '4 s')
    GROUP BY room, window_start, window_end;"""


def site_events(dice):
    events = [("Sensor.instances", {"id": f"s{n}", "room": "xyz"[n % 3]}) for n in range(7)]
    now = 0
    for _ in range(50):
        now += dice.choice([0, 0, 1, 1, 2, 8])
        row = {"ts": now - dice.choice([0, 0, 3]), "id": f"s{dice.randrange(3, 11)}"}
        events.append(
            ("Sensor", row | {"room": dice.choice([*"xy", None]), "v": dice.randrange(9)})
        )
    return events


@pytest.mark.parametrize(
    ("rule", "sql", "is_split"),
    [
        ("alarm A { from Sensor as s per id when silent 6 s", "", True),
        ("alarm A { from Sensor as s per upper(room) when silent 6 s", "", True),
        ("alarm A { from busy as s per id when silent 6 s", QUIET, True),
        ("alarm A { from Sensor as s per 12 / v when v > 2 for 1 s", "", True),
        ("policy A { from busy as s per room cooldown 3 s when v > 4", QUIET, True),
        ("policy A { from Sensor as s when v > 4", "", False),
        ("alarm A { from Sensor as s per id when v > 4 min on 4 s repeat every 3 s", "", True),
        ("alarm A { from Sensor as s per id when v > 4 during 00:00-00:01", "", False),
        ("alarm A { from means as s per room when v > 2 for 4 s", MEANS, True),
        ("alarm A { from means as s per room when silent 6 s", MEANS, True),
        ("policy A { from means as s per room when v > 2", MEANS, False),
    ],
)
def test_requests_find_the_instances_known_by_then(rule, sql, is_split, turn, tmp_path):
    design = SITE + rule + "\n execute Sensor[room = s.room].On() }"
    catalog = compile_design(design, sql, bound=["Sensor.instances"])
    query = Book(catalog.requests, site_events(Random(turn)), 1)
    kinds = keyed(query.plan)
    assert ("KeyedRules" in kinds, "Sightings" in kinds) == (is_split, True)
    assert agreed(query, in_order=True, ways=WAYS[1:2], restored_in=tmp_path).rows or turn
