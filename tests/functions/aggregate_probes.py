"""Queries that call every aggregate, in groups and with OVER, on rows of awkward values."""

import random
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from decimal import Decimal

from tests.cases.harness import Query, compile_sql
from tidegate.diagnostics import ProgramError
from tidegate.functions.aggregates import BUILT_IN

DECLARED = """CREATE STREAM t (
    ts TIMESTAMP, place INT, k INT, d DOUBLE, e DOUBLE, n BIGINT, i INT, s STRING, b BOOLEAN,
    m DECIMAL(5, 2), WATERMARK FOR ts AS ts
);"""
_ARGUMENTS = ["", "*", "d", "n", "i", "s", "b", "m", "ts", "d, e", "s, d", "n, ts", "d, 0.7", "3"]
_ARGUMENTS += ["DISTINCT d", "DISTINCT i", "s, 2, 'none'", "s, '; '"]


def rows(*, ties):
    """Groups 0 to 2 have no value, one, and only equal ones. The clocks change meanwhile."""
    chance, time = random.Random(1), datetime(2024, 10, 27, tzinfo=UTC)
    pools = [
        [0.0, -0.0, 1.5, -2.25, 1e6 + 0.5, 3.0],
        [1.0, 2.0, 4.5],
        [0, 1, -7, 2**40],
        [2**31 - 1, 5, 5, -3],
        ["a", "", "é", "ab"],
        [True, False],
        [Decimal("999.99"), Decimal("-0.05")],
    ]
    for place in range(60):
        time += timedelta(milliseconds=chance.choice([0 if ties else 1, 1500, 600_000]))
        key = {7: 1}.get(place) or chance.choice([0, 2, 3, 3, 4, 4])
        drawn = [chance.choice([*pool, None]) for pool in pools]
        values = {0: [None] * len(pools), 2: [pool[-1] for pool in pools]}.get(key, drawn)
        yield (time, place, key, *values)


def calls(template, accepts):
    """Return the calls that are valid in a query, and whose node `accepts` takes."""
    found = []
    for function in BUILT_IN:
        low, high = function.arity
        for arguments in _ARGUMENTS:
            if low <= len([x for x in arguments.split(",") if x.strip("*")]) <= high:
                with suppress(ProgramError):
                    call = f"{function.name}({arguments})"
                    accepts(compile_sql(DECLARED + template([call])).queries[-1])
                    found.append(call)
    return found


def expected(query, zone, *, ties):
    catalog = compile_sql(DECLARED + query, zone)
    run = Query(catalog, {"t": list(rows(ties=ties))}, zone)
    return run.plan.outputs["result"], run.frames["t"], run.run(run.plan).rows


def grouped(clause=""):
    def template(some):
        items = ", ".join(f"{call} {clause} AS c{n}" for n, call in enumerate(some))
        return f"SELECT k, {items} FROM t GROUP BY k"

    return template


def framed(clause):
    def template(some):
        items = ", ".join(f"{call} {clause} AS c{n}" for n, call in enumerate(some))
        return f"SELECT place, {items} FROM t"

    return template


def differing(some, ours, theirs):
    """Rows start with their key. Return the first difference of each call."""
    found = {}
    for a, b in zip(
        sorted(ours, key=lambda r: r[0]), sorted(theirs, key=lambda r: r[0]), strict=True
    ):
        for call, x, y in zip(some, a[1:], b[1:], strict=True):
            is_near = (
                isinstance(x, float)
                and isinstance(y, float)
                and abs(x - y) <= 1e-7 * max(abs(x), 1)
            )
            if x != y and not is_near:
                found.setdefault(call, f"{call} at {a[0]}: {y!r}; ours {x!r}")
    return list(found.values())
