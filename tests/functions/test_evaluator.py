import time
from itertools import permutations

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.functions.evaluating import Fails, apply, column, frame, literal, outcomes
from tests.functions.strategies import seeded
from tidegate.engines.embedded.expressions import Evaluator
from tidegate.functions.casts import cast
from tidegate.plan.expressions import And, Case, Column, Or
from tidegate.plan.types import BIGINT, BOOLEAN, STRING

X, ROWS = column(BIGINT, [0, 2, None])
RISKY = apply(">", apply("/", 10, X), 1)


def test_kept_columns_come_first_and_names_may_swap():
    rows = pl.DataFrame({"a": [1], "b": [2], "*": [3], "^a$": [4]})
    a, b, star, pattern = (Column(name, BIGINT) for name in rows.columns)
    columns = [("a", b), ("b", apply("neg", a)), ("sum", apply("+", star, pattern))]
    result, causes = Evaluator(columns, "UTC", keep=["*"])(rows)
    assert result.to_dicts() == [{"*": 3, "a": 2, "b": -1, "sum": 7}]
    assert result.columns == ["*", "a", "b", "sum"]
    assert causes is None


def test_no_columns_keep_their_height():
    assert Evaluator([], "UTC")(ROWS)[0].height == 3
    assert outcomes(apply("+", 1, 2), pl.DataFrame(height=2)) == [3, 3]


def test_a_decisive_term_hides_a_failure_in_any_order():
    for terms in permutations([RISKY, apply("<>", X, 0)]):
        assert outcomes(And(terms), ROWS) == [False, True, None]
        assert [Fails("division by zero"), True, None] == outcomes(Or(terms), ROWS)
    assert Evaluator([("ok", Or((RISKY, apply("=", X, 0))))], "UTC")(ROWS)[1] is None


def test_a_failure_hidden_in_one_column_still_counts_in_another():
    _, causes = Evaluator([("a", And((RISKY, literal(False)))), ("b", RISKY)], "UTC")(ROWS)
    assert causes.to_list() == ["division by zero: 10.0 / 0.0", None, None]


def test_a_constant_that_fails_rejects_only_the_rows_that_reach_it():
    guarded = apply("if", apply("=", X, 2), apply("%", 1, 0), 7)
    assert [7, Fails("1 % 0"), 7] == outcomes(guarded, ROWS)


def test_the_innermost_failure_is_the_cause():
    s, rows = column(STRING, ["x", "0", "5"])
    expected = [Fails("cannot cast 'x'"), Fails("division by zero"), 0]
    assert expected == outcomes(apply("%", 10, cast(s, BIGINT)), rows)


def test_a_long_case_of_constants_takes_the_first_branch_that_matches():
    branches = [(apply("=", X, n // 2 + 1), literal(f"code {n}")) for n in range(50)]
    case = Case(tuple(branches), apply("concat_ws", " ", "unknown", X))
    assert outcomes(case, ROWS) == ["unknown 0", "code 2", "unknown"]


WORDS = {"true": True, "false": False, None: None, "broken": Fails()}
FLAGS = [Column(name, STRING) for name in "abc"]
TREES = st.recursive(
    st.integers(0, 2),
    lambda inner: st.tuples(
        st.sampled_from(["and", "or", "case", "coalesce"]), inner, inner, inner
    ),
    max_leaves=9,
)


def build(tree):
    if isinstance(tree, int):
        return cast(FLAGS[tree], BOOLEAN)
    kind, *parts = tree[0], *map(build, tree[1:])
    if kind in ("and", "or"):
        return (And if kind == "and" else Or)(tuple(parts))
    return apply("if" if kind == "case" else kind, *parts)


def interpret(tree, row):
    if isinstance(tree, int):
        return WORDS[row[tree]]
    kind, *parts = tree[0], *(interpret(part, row) for part in tree[1:])
    if kind == "case":
        return parts[0] if parts[0] == Fails() else parts[1] if parts[0] else parts[2]
    if kind == "coalesce":
        return next((part for part in parts if part is not None), None)
    return next(value for value in [kind == "or", Fails(), None, kind == "and"] if value in parts)


@seeded(100)
@given(TREES)
def test_hiding_agrees_with_a_plain_interpreter(tree):
    table = [(a, b, c) for a in WORDS for b in WORDS for c in WORDS]
    rows = frame(dict(zip(FLAGS, zip(*table, strict=True), strict=True)))
    assert [interpret(tree, row) for row in table] == outcomes(build(tree), rows)


def nested(step, depth=200):
    expression = X
    for _ in range(depth):
        expression = step(expression)
    return expression


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (lambda: nested(lambda e: apply("+", e, 1)), [200, 202, None]),
        (lambda: nested(lambda e: apply("%", apply("+", e, e), 3), 100), [0, 2, None]),
        (lambda: nested(lambda e: apply("coalesce", apply("nullif", e, 2), 1), 100), [0, 1, 1]),
        (
            lambda: nested(lambda e: apply("if", apply(">", e, 0), e, apply("%", 1, e)), 70),
            [Fails(), 2, None],
        ),
        (lambda: apply("in", X, *range(1, 5000)), [False, True, None]),
        (
            lambda: Case(
                tuple((apply("=", X, n), apply("%", n, X)) for n in range(999, -1, -1)), literal(-1)
            ),
            [Fails("0 % 0"), 0, -1],
        ),
    ],
    ids=["sums", "shared", "coalesce", "guards", "in", "case"],
)
def test_large_expressions_stay_quick(make, expected):
    started = time.process_time()
    assert expected == outcomes(make(), ROWS)
    assert time.process_time() - started < 5
