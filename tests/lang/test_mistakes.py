import pytest

from tests.lang.programs import mistakes_in

# Each program has one mistake, which starts at the `^`; then a part of its message or hint.
MISTAKES = [
    ("SELECT k ^FORM r", "did you mean `FROM`?"),
    ("SELECT k FROM r ^GRUOP BY k", "did you mean `GROUP`?"),
    ("SELECT k, ^FROM r", "remove the comma"),
    ("SELECT (v + 1 ^FROM r", "column 8 still needs its `)`"),
    ("SELECT CASE WHEN v > 1 THEN 2 ^FROM r", "needs its `END`"),
    ("SELECT ^'abc FROM r", "never closed"),
    ("SELECT k FROM r ^SELECT 1", "end each statement with `;`"),
    ("SELECT k FROM r GROUP BY k ^WHERE v > 1", "in the order"),
    ("SELECT ^tag FROM r", "did you mean `tags`?"),
    ('SELECT k FROM r WHERE k = ^"boiler"', "write 'boiler'"),
    ("SELECT ^k FROM r, s", "`r.k` or `s.k`"),
    ("SELECT a, b FROM ^rr WHERE c > 1", "did you mean `r`?"),
    ("SELECT ^avgg(v) FROM r GROUP BY k", "did you mean `avg`?"),
    ("CREATE TABLE x (a ^DOUBEL); SELECT a + 1 FROM x", "did you mean `DOUBLE`?"),
    ("SELECT k, ^v FROM r GROUP BY k", "add it to GROUP BY"),
    ("SELECT ^* FROM r GROUP BY k", "name the keys"),
    ("SELECT k FROM r WHERE ^SUM(v) > 1", "HAVING"),
    ("SELECT k FROM r WHERE ^RANK() OVER (ORDER BY v) = 1", "QUALIFY"),
    ("SELECT SUM(^MAX(v)) FROM r", "subquery"),
    ("SELECT SUM(v) OVER ^w FROM r", "WINDOW w AS"),
    ("SELECT SUM(v) OVER (ORDER BY ts RANGE ^5 PRECEDING) FROM r", "INTERVAL"),
    ("SELECT * FROM TUMBLE(r, ^k, INTERVAL '1' DAY)", "use `ts` or `seen`"),
    ("SELECT * FROM SESSION(r, ts, ^INTERVAL '1' MONTH)", "no fixed length"),
    ("SELECT window_start FROM ^HOP(r, ts, INTERVAL '1' DAY) GROUP BY window_end", "SIZE"),
    ("SELECT k FROM r ORDER BY ^2", "from 1 to 1"),
    ("SELECT DISTINCT k FROM r ORDER BY ^v", "select list"),
    ("SELECT 1 FROM r ^JOIN s", "CROSS JOIN"),
    ("SELECT 1 FROM s ^JOIN r FOR SYSTEM_TIME AS OF s.ts USING (k)", "PRIMARY KEY"),
    ("SELECT 1 FROM r ^JOIN s FOR SYSTEM_TIME AS OF r.ts ON v = w", "`k` is left out"),
    ("SELECT k FROM r UNION ^SELECT k, w FROM s", "2 columns"),
    ("SELECT (^SELECT k, w FROM s)", "must give 1"),
    ("CREATE VIEW a AS SELECT * FROM ^b; CREATE VIEW b AS SELECT * FROM a", "a -> b -> a"),
    ("CREATE VIEW a AS ^SELEC 1; SELECT x FROM a", "did you mean `SELECT`?"),
    ("CREATE VIEW a AS SELECT 1; CREATE VIEW ^A AS SELECT 2", "defined twice"),
    ("CREATE FUNCTION f(x) AS x + ^y; SELECT f(1), f(2)", "no column `y`"),
    ("CREATE FUNCTION f(x) AS x * 2; SELECT ^f(k) FROM r", "in `f`"),
    ("CREATE STREAM x (a TIMESTAMP, WATERMARK FOR a AS ^a + INTERVAL '1' DAY)", "less a constant"),
]


@pytest.mark.parametrize(("marked", "advice"), MISTAKES)
def test_one_mistake_gives_one_diagnostic_at_its_place(marked, advice):
    (found,) = mistakes_in(marked.replace("^", ""))
    assert found.span.start == marked.index("^")
    assert found.hint
    assert advice in f"{found.message} {found.hint}"


def test_all_mistakes_are_reported_in_one_go():
    found = mistakes_in(
        """CREATE VIEW a AS SELECT k, AVG(vv) AS mean FROM r WHERE nn > 0 GROUP BY k;
        SELECT mean + 1, kk FROM a;
        SELECT FROM r;
        SELECT CAST(vv AS DOUBEL) FROM r"""
    )
    places = [(each.span.line, each.span.text) for each in found]
    assert places == [(1, "vv"), (1, "nn"), (2, "kk"), (3, "FROM"), (4, "vv"), (4, "DOUBEL")]
