from itertools import combinations
from xml.etree import ElementTree

import pytest

from tests.cases.harness import compile_sql
from tidegate.optimizer import optimize
from tidegate.optimizer.explain import draw_dot, draw_mermaid, draw_svg, explain_text, plan_cards
from tidegate.optimizer.explain.sql import sql
from tidegate.plan.nodes import Plan

PROGRAM = """\
CREATE STREAM t (ts TIMESTAMP, k STRING, x DOUBLE, note STRING, WATERMARK FOR ts AS ts);
CREATE STREAM means AS
SELECT k, window_end, AVG(x) AS mean FROM TUMBLE(t, ts, INTERVAL '5' MINUTE)
WHERE k <> '<a & "b">' GROUP BY k, window_start, window_end;
SELECT k, x FROM t UNION ALL SELECT k, MAX(mean) FROM means GROUP BY k;
"""


@pytest.fixture(scope="module")
def plan():
    catalog = compile_sql(PROGRAM)
    return optimize(Plan({"means": catalog.stream("means"), "both": catalog.queries[0]}))


def test_text_shows_steps_columns_sharing_and_unbounded_state(plan):
    text = explain_text(plan)
    assert text.startswith("means (k STRING, window_end TIMESTAMP, mean DOUBLE)\n")
    for part in ("  AVG(x)\n", "size INTERVAL '5' MINUTE", "reads ts, k, x\n", "time column ts"):
        assert text.count(part) == 1
    assert "Scan t  (shared, shown above)" in text
    _, _, unbounded = text.partition("Steps with unbounded state:\n")
    assert unbounded.endswith(". Aggregate (case.sql:5): every group, until the input ends")
    assert len(unbounded.splitlines()) == 1


def test_the_picture_has_a_box_for_each_step_and_none_overlap(plan):
    picture = ElementTree.fromstring(draw_svg(plan_cards(plan)))
    boxes = [
        [float(box.get(name)) for name in ("x", "y", "width", "height")]
        for box in picture.findall("{*}rect[@x]")
    ]
    assert len(boxes) == len(plan.nodes) + len(plan.outputs)
    for (x, y, width, height), (x2, y2, width2, height2) in combinations(boxes, 2):
        assert x + width < x2 or x2 + width2 < x or y + height < y2 or y2 + height2 < y
    assert """k <> '<a & "b">'""" in picture.itertext()


def test_diagram_sources_have_every_edge_and_escape_their_labels(plan):
    edges = sum(len(node.inputs) for node in plan.nodes) + len(plan.outputs)
    assert (
        draw_dot(plan_cards(plan)).count(" -> ")
        == draw_mermaid(plan_cards(plan)).count(" --> ")
        == edges
    )
    assert r"""'<a & \"b\">'""" in draw_dot(plan_cards(plan))
    assert "'#60;a #38; #34;b#34;#62;'" in draw_mermaid(plan_cards(plan))


@pytest.mark.parametrize(
    "text",
    [
        "(x + x) * x - (x - x) > -x",
        "(k = 'it''s' OR k IS NULL) AND NOT (x > 1.5)",
        "CASE WHEN k IN ('a', 'b') THEN TRY_CAST(k AS INT) ELSE NULL END IS DISTINCT FROM 1",
        "ts - INTERVAL '0.25' SECOND < ts + INTERVAL '90' MINUTE",
        "UPPER(k) || note LIKE 'A%'",
    ],
)
def test_expressions_read_as_they_were_written(text):
    query = compile_sql(f"{PROGRAM} SELECT {text} AS value FROM t").queries[-1]
    assert sql(query.columns[0][1]) == text


SO_FAR = "OVER (ORDER BY ts ROWS {} PRECEDING) FROM t"
EACH_HOUR = "FROM TUMBLE(t, ts, INTERVAL '1' HOUR) GROUP BY window_start, window_end"
KEPT = {
    f"increase(x) {EACH_HOUR}, k": "the last reading of every key",
    f"increase(x) {EACH_HOUR}": None,
    f"median(x) {EACH_HOUR}, k": None,
    "median(x) FROM t": "the values of all rows, until the input ends",
    "count(DISTINCT k) FROM t [RANGE UNBOUNDED]": "the values of all rows",
    "count(DISTINCT k) FROM t [RANGE 5 TUPLES]": None,
    "sum(x) FROM t": None,
    f"median(x) {SO_FAR.format('UNBOUNDED')}": "the values of all rows",
    f"count(DISTINCT k) {SO_FAR.format('UNBOUNDED')}": "the values of all rows",
    f"median(x) {SO_FAR.format(5)}": None,
    f"sum(x) {SO_FAR.format('UNBOUNDED')}": None,
}


@pytest.mark.parametrize("query", KEPT)
def test_the_state_that_an_aggregate_never_frees_is_named(query):
    plan = Plan({"result": compile_sql(f"{PROGRAM} SELECT {query}").queries[-1]})
    assert explain_text(plan).endswith(KEPT[query] or "The state of every step is bounded.")
