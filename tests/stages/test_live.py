"""A live job's batches, with every slot's state saved and restored between them."""

import json
import random
from collections import Counter

import pytest

import tidegate as tg
from tests.cases.harness import comparable
from tests.stages.in_process import InProcess
from tidegate.connectors.messages import Messages
from tidegate.plan.nodes import Plan
from tidegate.plan.windows import HOUR, SECOND
from tidegate.project.options import Options
from tidegate.project.project import Project
from tidegate.runtime.clock import WallClock
from tidegate.runtime.live.wiring import Wiring, limits_of
from tidegate.runtime.stages.batch import Batch
from tidegate.runtime.stages.levels import Slot
from tidegate.runtime.stages.message_splits import MessageSplit, number_of
from tidegate.runtime.stages.planning import Planning
from tidegate.runtime.stages.reading import give, read
from tidegate.storage.snapshots import snapshot_bytes, snapshot_in

START = 1_704_067_200
INPUT = """CREATE STREAM r (ts TIMESTAMP, id STRING, v BIGINT,
           WATERMARK FOR ts AS ts - INTERVAL '5' SECOND) {};"""
COUNTS = """SELECT id, window_end, COUNT(*) AS n FROM TUMBLE(r, ts, INTERVAL '10' SECOND)
            GROUP BY id, window_start, window_end"""
QUERIES = [
    COUNTS,
    f"SELECT window_end, MAX(n) FROM ({COUNTS}) GROUP BY window_end",
    """SELECT id, ts, SUM(v) OVER (PARTITION BY id ORDER BY ts
       RANGE INTERVAL '9' SECOND PRECEDING) FROM r""",
    """SELECT a.id, a.ts, b.v FROM r a JOIN r b ON a.id = b.id AND a.v < b.v
       AND b.ts BETWEEN a.ts AND a.ts + INTERVAL '4' SECOND""",
    """SELECT * FROM r MATCH_RECOGNIZE (PARTITION BY id ORDER BY ts MEASURES A.ts AS t, B.v AS v
       PATTERN (A B) WITHIN INTERVAL '9' SECOND DEFINE B AS B.v > A.v)""",
]
OTHER = """CREATE STREAM s (ts TIMESTAMP, id STRING, v BIGINT, PRIMARY KEY (id),
           WATERMARK FOR ts AS ts - INTERVAL '5' SECOND) WITH (url = 'kafka://x/s');"""
BOTH = "CREATE VIEW u AS SELECT * FROM r UNION ALL SELECT * FROM s;"
HEARD = {}


class Heard(MessageSplit):
    def messages(self, job):
        return [(HEARD[self.partition], self.arrived)]


class Stream:
    """Runs each batch as Spark's operators would."""

    def __init__(self, query, slots=3):
        project = Project.of_query(INPUT.format("WITH (url = 'kafka://x/r')") + query, Options())
        program = project.compile()
        wiring = Wiring(program, {"result": program.catalog.queries[-1]}, {})
        planning = Planning(project, program, wiring.plan, wiring.bindings, [], live=True)
        self.job, _ = planning.job(slots, lambda _: False)
        self.cluster = InProcess(slots)
        self.cluster.begin(self.job, ())
        self.states, self.now, self.late = {}, WallClock().now(), 0
        self.first = list(give(self.job, c)) if (c := self.job.constants(0)) else []

    def batch(self, rows_by_partition, after=SECOND // 10, **other_streams):
        parcels, self.first, self.now = self.first, [], self.now + after
        heard = {"r": rows_by_partition} | {name: {0: rows} for name, rows in other_streams.items()}
        for place, feed in enumerate(self.job.feeds):
            for partition, rows in heard.get(feed.stream, {}).items():
                HEARD[str(partition)] = Messages([json.dumps(row).encode() for row in rows])
                split = Heard(number_of(place, partition), place, str(partition), 0, 0, self.now)
                parcels += read(self.job, split)
        for level in sorted({stage.level for stage in self.job.layout.stages}):
            parcels = [
                each for n in range(self.job.groups) for each in self._slot(level, n, parcels)
            ]
        batch = Batch(self.cluster, self.job, (), [parcels])
        batch.listen()
        batch.settle({})
        self.late += sum(counts.late for counts in batch.ledger.counts.values())
        self.spent = batch.ledger.spent
        frames = batch.results(self.job.layout.outputs["result"])
        return [comparable(row) for rows in frames for row in rows.rows()]

    def _slot(self, level, number, parcels):
        saved = self.states.get((level, number))
        slot = Slot(self.job, level, snapshot_in(saved) if saved else {})
        made = list(slot.run(p for p in parcels if (p.to + p.group) % self.job.groups == number))
        self.states[level, number] = snapshot_bytes(slot.snapshot)
        return made


def at(second, id_="a", v=0):
    return {"ts": START + second, "id": id_, "v": v}


@pytest.mark.parametrize("query", QUERIES)
@pytest.mark.parametrize("seed", range(2))
def test_what_has_closed_equals_the_embedded_result(query, seed):
    pick = random.Random(seed)
    rows = [at(n + pick.random() * 3, pick.choice("abcde"), pick.randrange(9)) for n in range(60)]
    rows = [row | {"ts": round(row["ts"], 2)} for row in rows]
    stream, found, start = Stream(query), [], 0
    while part := rows[start : (start := start + pick.choice([1, 9, 25]))]:
        found += stream.batch(
            {n: own for n in (0, 1) if (own := [r for r in part if (r["id"] < "c") == n])}
        )
    found += stream.batch({0: [at(500, "last")], 1: [at(500, "last")]})
    expected = tg.sql(INPUT.format("") + query, r=rows)
    assert Counter(found) == Counter(map(comparable, expected.rows()))
    assert stream.late == 0


def test_a_partition_with_a_backlog_holds_time_back_until_it_falls_silent():
    stream = Stream(COUNTS)
    assert stream.batch({0: [at(1), at(100)], 1: [at(2)]}) == []
    assert stream.batch({0: [at(200)], 1: [at(3)]}, after=HOUR) == []
    assert [row[2] for row in stream.batch({0: [at(201)]}, after=HOUR)] == [3, 1]
    assert stream.late == 0


def test_a_late_row_is_counted_and_an_open_window_still_takes_one_that_is_behind():
    stream = Stream(COUNTS)
    assert [row[2] for row in stream.batch({0: [at(1), at(19)]})] == [1]
    assert [row[2] for row in stream.batch({0: [at(2), at(11), at(30)]})] == [2]
    assert stream.late == 1


def test_a_limit_that_was_reached_says_so_in_every_later_batch():
    stream = Stream("SELECT id FROM r LIMIT 2")
    (limit,) = limits_of(Plan({"result": stream.job.layout.outputs["result"].tops[0]}))
    for rows, given, spent in (
        ([at(1)], 1, set()),
        ([at(2)], 1, {limit.id}),
        ([at(3)], 0, {limit.id}),
    ):
        assert (len(stream.batch({0: rows})), stream.spent) == (given, spent)


def test_a_partition_whose_messages_are_all_rejected_holds_nothing_back():
    stream = Stream(COUNTS)
    assert [row[2] for row in stream.batch({0: [at(1), at(19)], 1: [{"ts": "soon"}]})] == [1]


@pytest.mark.parametrize(
    ("query", "first"),
    [
        (BOTH + COUNTS.replace("(r,", "(u,"), []),
        (BOTH + COUNTS.replace("(r,", "(u,"), [at(0)]),
        ("SELECT r.ts, s.v FROM r JOIN s FOR SYSTEM_TIME AS OF r.ts ON r.id = s.id", [at(-9999)]),
        (
            """SELECT r.ts, s.v FROM r LEFT JOIN s ON r.id = s.id
               AND s.ts BETWEEN r.ts AND r.ts + INTERVAL '4' SECOND""",
            [at(0)],
        ),
    ],
    ids=["never heard", "union", "versions", "interval"],
)
def test_a_silent_stream_keeps_up_with_the_one_that_it_meets(query, first):
    stream, rows = Stream(OTHER + query), [at(1), at(21), at(41), at(61)]
    found = stream.batch({0: rows[:1]}, s=first)
    for row in rows[1:]:
        found += stream.batch({0: [row]}, after=20 * SECOND)
    declared = INPUT.format("") + OTHER.replace(" WITH (url = 'kafka://x/s')", "")
    expected = [comparable(row) for row in tg.sql(declared + query, r=rows, s=first).rows()]
    assert len(found) >= 2
    assert found == expected[: len(found)]


def test_a_silent_stream_keeps_its_time_for_a_batch_and_then_moves_only_as_time_passes():
    stream = Stream(OTHER + BOTH + COUNTS.replace("(r,", "(u,"))
    assert stream.batch({0: [at(1)]}, s=[at(1)]) == []
    assert stream.batch({0: [at(1000)]}, after=HOUR) == []
    assert [row[2] for row in stream.batch({0: [at(2000)]}, after=20 * SECOND, s=[])] == [2]
    assert [row[2] for row in stream.batch({}, s=[at(25), at(50)])] == [1]
    assert stream.late == 0
