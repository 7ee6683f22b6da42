"""Edits at random points, against the new program run from the start."""

import random
from contextlib import closing

import pytest

from tests.deploy.bench import Bench, compiled, messages, rows_of
from tests.deploy.programs import LIMITS, PARTS, edited, files_of, some_parts
from tidegate.engines.embedded.steps.rules.standing import Standing
from tidegate.runtime.deploy.inventory import Holdings
from tidegate.runtime.live.core import Core


@pytest.fixture
def folder(tmp_path, topics):
    (tmp_path / "limits.csv").write_text(LIMITS)
    return tmp_path


def holdings(folder, files):
    return Holdings(Core(compiled(folder, **files)[1]))


@pytest.mark.parametrize("seed", range(4))
def test_state_is_named_alike_whatever_else_is_in_the_program(folder, seed):
    chance = random.Random(seed)
    own = dict.fromkeys(PARTS[seed::4], 2)
    alone = holdings(folder, files_of(own)).pieces
    assert len(alone) >= 4
    for _ in range(3):
        parts = list((some_parts(chance) | own).items())
        files = files_of(dict(chance.sample(parts, len(parts))), chance.choice(["_s", "_new"]))
        files["sql"] = "-- A comment.\n" + files["sql"].replace(" FROM ", "\n  from ")
        among_others = holdings(folder, files).inventory
        assert [each.node for each in alone if not among_others.has(each)] == []


@pytest.mark.parametrize(
    ("kind", "old", "new", "changed"),
    [
        ("sql", "delay = '5 s', drop", "delay = '6 s', drop", {"Hot", "Past", "Aggregate"}),
        ("sql", "'fake://r',", "'fake://r', where = 'w > 1',", {"Hot", "Past", "Aggregate"}),
        ("sql", "'fake://r',", "'fake://elsewhere',", set()),
        ("sql", "'fake://q',", "'fake://q', where = 'x > 1',", set()),
        ("sql", "'limits.csv'", "'limits.csv', where = 'most > 3'", {"Past"}),
        ("sql", "WHERE v > 0", "WHERE v > 1", {"Hot", "Aggregate"}),
        ("toml", "[actions", 'timezone = "Asia/Tokyo"\n[actions', {"Hot", "Past", "Aggregate"}),
        (
            "toml",
            "[actions",
            '[inputs.r]\nfields = { v = "u" }\n[actions',
            {"Hot", "Past", "Aggregate"},
        ),
        ("toml", "[actions", "[params]\nlimit = 2\n[actions", {"Hot"}),
    ],
)
def test_a_change_reaches_just_what_reads_it(folder, kind, old, new, changed):
    files = files_of({"totals": 2, "Hot": "limit", "Past": 2})
    files["tide"] = "param limit = 1\n" + files["tide"]
    before = holdings(folder, files).inventory
    after = holdings(folder, files | {kind: files[kind].replace(old, new)}).pieces
    lost = {getattr(p.trigger, "name", type(p.node).__name__) for p in after if not before.has(p)}
    assert lost - {"Address", "Recall"} == changed


def traffic(chance, second):
    def row(**values):
        return {"ts": second - chance.choice([0, 0, 1, 3, 20]), **values}

    def number():
        return chance.randint(0, 9)

    readings = [
        row(k=chance.choice("aabcd"), v=number(), w=number(), note=f"n{second}")
        for _ in range(chance.randint(1, 3))
    ]
    other = row(id=chance.choice("abc"), x=number(), y=number())
    return [messages("r", *readings, readings[0]), messages("q", other)]


@pytest.mark.parametrize("seed", range(3))
def test_an_edited_program_goes_on_as_if_it_had_always_run(folder, seed):
    chance, second, raised = random.Random(seed), 0, set()
    chosen = some_parts(chance)
    with closing(Bench(folder)) as bench:
        for _ in range(3):
            bench.deploy(**files_of(chosen, chance.choice(["_s", "_new"])))
            for _ in range(12):
                second += chance.choice([2, 7, 15, 50])
                bench.at(second, *traffic(chance, second))
                if chance.random() < 0.2:
                    bench.checkpoint()
            assert bench.given == bench.expected

            # The world has been told of each change once, and so knows what is raised.
            told = rows_of(bench.amended).get("alarms", []) + bench.given.get("alarms", [])
            for row in told:
                cell = row["alarm"], row["key"]
                assert (cell in raised) == (row["state"] == "cleared")
                raised ^= {cell}
            standing = Standing(bench.oracle.engine.steps.values()).raised()
            assert raised == set(standing["alarm", "key"].rows())

            if chance.random() < 0.4:
                bench.checkpoint()
            if chance.random() < 0.5:
                bench.state.journal.append(traffic(chance, second), bench.clock.now())
            chosen = edited(chosen, chance)
