"""Generated patterns and rows, against the backtracking matcher."""

import os
import random
from collections import Counter
from datetime import timedelta
from statistics import median

import pytest

from tests.cases.case_files import ORIGIN
from tests.cases.harness import Query, compile_sql
from tests.patterns.oracle import NAMES, Row, Rules, View
from tidegate.diagnostics import ProgramError
from tidegate.engines.embedded.steps.patterns import abridging, search
from tidegate.optimizer import optimize
from tidegate.plan.patterns import forms

SEEDS = int(os.environ.get("PATTERN_SEEDS", "20"))
STREAM = """CREATE STREAM t (ts TIMESTAMP, k STRING, id INT, v INT,
  WATERMARK FOR ts AS ts - INTERVAL '1' SECOND);"""


def less(x, y):
    return x is not None and y is not None and x < y


CONDITIONS = {
    "v > 0": lambda m: less(0, m.v),
    "v < 3": lambda m: less(m.v, 3),
    "v >= 2": lambda m: less(1, m.v),
    "v IS NULL OR v <> 1": lambda m: m.v != 1,
    "v > PREV(v)": lambda m: less(m.near(-1), m.v),
    "PREV(v, 2) IS DISTINCT FROM v": lambda m: m.near(-2) != m.v,
    "v < NEXT(v) + 1": lambda m: m.v is not None and less(m.v - 1, m.near(1)),
    "v > 0 AND v + 1 > A.v": lambda m: less(0, m.v) and less(m.last("A"), m.v + 1),
    "LAST(B.v, 1) IS DISTINCT FROM v": lambda m: m.last("B", 1) != m.v,
    "FIRST(v) IS DISTINCT FROM FIRST(U.v, 1)": lambda m: m.first() != m.first("AB", 1),
    "PREV(LAST(A.v), 2) IS DISTINCT FROM 1": lambda m: m.last("A", 0, -2) != 1,
    "COALESCE(SUM(U.v), 0) < 9": lambda m: sum(m.values("AB")) < 9,
    "COUNT(*) < 7 AND MAX(v) > 1": lambda m: len(m.places()) < 7 and max([0, *m.values()]) > 1,
    "COUNT(DISTINCT v) < 4": lambda m: len(set(m.values())) < 4,
    "MEDIAN(v) >= 1": lambda m: median(m.values() or [0]) >= 1,
    "LAST(CLASSIFIER(), 1) IS DISTINCT FROM 'B'": lambda m: (
        "".join(m.labels).replace("-", "")[-2:-1] != "B"
    ),
    "v >= MATCH_NUMBER() % 3": lambda m: less(m.number % 3 - 1, m.v),
}
MEASURES = {
    "MATCH_NUMBER()": lambda m, _: m.number,
    "CLASSIFIER()": lambda m, _: m.labels[-1] if m.labels else None,
    "COUNT(*)": lambda m, _: len(m.labels),
    "FINAL COUNT(B.*)": lambda _, whole: len(whole.places("B")),
    "RUNNING SUM(U.v)": lambda m, _: sum(m.values("AB")) if m.values("AB") else None,
    "FINAL LAST(A.v, 1)": lambda _, whole: whole.last("A", 1),
    "FIRST(v, 1)": lambda m, _: m.first(offset=1),
    "LISTAGG(CLASSIFIER(), '')": lambda m, _: "".join(m.labels) or None,
}
RARE_MEASURES = {
    "PREV(B.v)": lambda m, _: m.last("B", 0, -1),
    "NEXT(v, 2)": lambda m, _: m.last(shift=2),
}
ROWS = [
    *["ONE ROW PER MATCH"] * 3,
    "ALL ROWS PER MATCH",
    "ALL ROWS PER MATCH OMIT EMPTY MATCHES",
    "ALL ROWS PER MATCH WITH UNMATCHED ROWS",
]
SKIPS = [*["PAST LAST ROW"] * 3, "TO NEXT ROW", "TO NEXT ROW", "TO LAST B", "TO FIRST B"]
COUNTS = [(0, None), (1, None), (1, None), (0, 1), (2, 2), (2, None), (1, 3), (0, 2)]


def any_pattern(dice, depth=0):
    def parts():
        return tuple(any_pattern(dice, depth + 1) for _ in range(dice.choice([2, 2, 3])))

    roll = dice.random()
    if depth > 2 or roll < 0.15 * depth:
        return forms.Variable(dice.randrange(3), dice.random() < 0.05)
    if roll < 0.55:
        return forms.Repetition(
            any_pattern(dice, depth + 1), *dice.choice(COUNTS), dice.random() < 0.7
        )
    if roll < 0.58:
        return dice.choice([forms.Anchor(True), forms.Anchor(False), forms.Concatenation(())])
    return dice.choice([forms.Concatenation] * 5 + [forms.Alternation] * 3 + [forms.Permutation])(
        parts()
    )


def long_pattern(dice):
    """Return one whose attempts last, and so are joined, but on which backtracking stays quick."""
    a, b, c = map(forms.Variable, range(3))
    body = dice.choice([a, a, forms.Concatenation((a, a)), forms.Concatenation((a, c))])
    end = dice.choice(
        [b, b, forms.Repetition(b, 0, None), forms.Alternation((forms.Anchor(False), b))]
    )
    run = forms.Repetition(body, dice.choice([0, 1, 5]), None, dice.random() < 0.8)
    return forms.Concatenation((*[c] * dice.randrange(2), run, end))


def any_query(dice, long):
    """Return a query that compiles, with what the oracle needs to know of it."""
    while True:
        within = dice.choice([None, None, 7, 12] if long else [None, None, None, 0, 3, 8])
        absent = dice.choice([None, "D", "A"]) if within and not long else None
        pattern = forms.Concatenation((any_pattern(dice, 1), any_pattern(dice, 1)))
        pattern = long_pattern(dice) if long else pattern
        text = forms.spelt(pattern, NAMES) + (f" NOT {absent}" if absent else "")
        choices = list(CONDITIONS)[: dice.choice([4, 6, len(CONDITIONS)])]
        defined = {
            n: dice.choice(choices) for n in NAMES if f" {n}" in f" {text}".replace("(", " ")
        }
        defined |= {"A": dice.choice(["TRUE", choices[3]])} if long else {}
        measures = MEASURES | (RARE_MEASURES if dice.random() < 0.2 else {})
        skip, rows = dice.choice(SKIPS), dice.choice(ROWS)
        listed = ", ".join(f"{sql} AS m{n}" for n, sql in enumerate(measures))
        shown = ", ".join(f"m{n}" for n in range(len(measures)))
        sql = f"""t MATCH_RECOGNIZE (PARTITION BY k ORDER BY ts
            MEASURES {listed}, MATCH_ROWTIME() AS at {rows} AFTER MATCH SKIP {skip}
            PATTERN ({text}) {"" if within is None else f"WITHIN INTERVAL '{within}' SECOND"}
            SUBSET U = (A, B) DEFINE {", ".join(f"{n} AS {c}" for n, c in defined.items())})"""
        query = f"SELECT k, {'0' if 'ONE' in rows else 'id'}, {shown} FROM {sql}"
        try:
            compile_sql(STREAM + query)
        except ProgramError:
            continue
        conditions = {name: CONDITIONS.get(condition, bool) for name, condition in defined.items()}
        return query, sql, Rules(pattern, conditions, skip, within, absent), measures, rows


def any_rows(dice, count):
    rows, ts, usual = [], 0, dice.randrange(4)
    for number in range(count):
        ts += dice.choice([0, 1, 1, 2])
        usual = usual if dice.random() < 0.8 else dice.randrange(4)
        v = dice.choice([usual] * 8 + [0, 1, 2, 3, None])
        rows.append(Row(ts, dice.choice("xxxy"), number, v))
    return rows


def expected(rules, measures, kind, rows):
    """Return the rows of the result, and how many others cannot be skipped from."""
    results, stuck = [], 0
    for key in "xy":
        partition, matched = [row for row in rows if row.k == key], set()
        for whole, hidden, can_skip in rules.matches(partition):
            places = range(whole.start, max(whole.at, whole.start) + 1)
            matched.update(places)
            if "ONE" in kind:
                views = [(0, whole)]
            else:
                views = [
                    (
                        partition[p].id,
                        View(partition, whole.start, whole.labels[: n + 1], whole.number),
                    )
                    for n, p in enumerate(places)
                    if p not in hidden and (whole.labels or "OMIT" not in kind)
                ]
            stuck += 0 if can_skip else len(views)
            results += [
                (key, id_, *(measure(view, whole) for measure in measures.values()))
                for id_, view in views
                if can_skip
            ]
        if "UNMATCHED" in kind:
            others = (row for place, row in enumerate(partition) if place not in matched)
            results += [(key, row.id, *[None] * len(measures)) for row in others]
    return results, stuck


def prepared(sql, rows):
    arrivals = [(ORIGIN + timedelta(seconds=row.ts), row.k, row.id, row.v) for row in rows]
    query = Query(compile_sql(STREAM + sql), {"t": arrivals})
    return query, optimize(query.plan)


@pytest.mark.parametrize("long", [False, True], ids=["any", "long runs"])
@pytest.mark.parametrize("seed", range(SEEDS))
def test_matches_are_those_of_backtracking(seed, long, tmp_path):
    dice = random.Random(seed)
    sql, _, rules, measures, kind = any_query(dice, long)
    rows = any_rows(dice, 30 if long else 16)
    query, plan = prepared(sql, rows)
    result = query.run(plan)
    wanted, stuck = expected(rules, measures, kind, rows)
    assert (Counter(result.rows), result.failed) == (Counter(wanted), stuck), sql
    assert query.run(plan, [7]) == result, sql
    assert query.run(plan, [1], tmp_path / "state" if seed % 3 == 0 else None) == result, sql


@pytest.mark.parametrize("seed", range(SEEDS // 2))
def test_windows_over_matches_lose_none_and_close_at_the_same_event(seed):
    dice = random.Random(-seed)
    _, table, _, _, kind = any_query(dice, seed % 2)
    time = "at" if "ONE" in kind else "ts"
    sql = f"""CREATE STREAM found AS SELECT * FROM {table};
        SELECT 'window', COUNT(*) FROM TUMBLE(found, {time}, '2 s') GROUP BY window_end
        UNION ALL SELECT 'match', 1 FROM found UNION ALL SELECT 'row', id FROM t"""
    query, plan = prepared(sql, any_rows(dice, 40))
    result = query.run(plan)
    totals = Counter()
    for source, count in result.rows:
        totals[source] += count
    assert totals["window"] == totals["match"], sql
    assert query.run(plan, [1]) == query.run(plan, [7]) == result, sql


@pytest.mark.parametrize("seed", range(SEEDS))
def test_abridging_and_leaping_change_no_match_and_no_event(seed, monkeypatch, tmp_path):
    dice = random.Random(1000 + seed)
    _, table, _, _, kind = any_query(dice, seed % 4)
    time = "at" if "ONE" in kind else "ts"
    sql = f"""CREATE STREAM found AS SELECT * FROM {table.replace("'7' SECOND", "'25' SECOND")};
        SELECT 'window', COUNT(*) FROM TUMBLE(found, {time}, '2 s') GROUP BY window_end
        UNION ALL SELECT m7, m4 FROM found UNION ALL SELECT 'row', id FROM t"""
    query, plan = prepared(sql, any_rows(dice, 40))
    result = query.run(plan)
    monkeypatch.setattr(abridging, "FEWEST_ROWS", 0)
    monkeypatch.setattr(abridging, "LEAST_RATIO", 0)
    monkeypatch.setattr(search, "_DEEP", 0)
    monkeypatch.setattr(search, "_LEAP_EVERY", 1)
    assert query.run(plan) == result, sql
    assert query.run(plan, [2, 5, 1], tmp_path / "state" if seed % 5 == 0 else None) == result, sql
