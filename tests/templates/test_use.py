"""Templates as users meet them: in projects, in rules, and when they are wrong."""

import pytest

from tests.cases.harness import compile_sql
from tests.history.plant import reading, run_live
from tests.live import fake
from tests.live.virtual import READINGS, row, seconds, until, virtual
from tidegate.diagnostics import ProgramError
from tidegate.lang.sql.templates import expansion

STREAM = "CREATE STREAM t (ts TIMESTAMP, k STRING, v INT, WATERMARK FOR ts AS ts);\n"
DOUBLING = "".join(
    f"CREATE TEMPLATE d{n}(s, x) AS SELECT * FROM d{n + 1}(s, x + x + x + x);" for n in range(12)
)
WRONG = [
    ("SELECT * FROM §stuk(t, v)", "did you mean `stuck`"),
    ("SELECT * FROM stuck(§tt, v)", "did you mean `t`"),
    ("SELECT * FROM stuck(t, §w)", "no column `w`"),
    ("SELECT * FROM stuck(t, v, §lastin => '1 s')", "did you mean `lasting`"),
    ("SELECT * FROM stuck(t, v, §value => v)", "is given its `value` twice"),
    ("SELECT * FROM stuck(§1 + 1, v)", "needs a stream or a subquery"),
    ("SELECT x FROM §drift(t, v)", "needs its `most`"),
    ("SELECT * FROM §stuck((SELECT v FROM t), v)", "in `stuck` (stuck.sql:3:"),
    (
        "CREATE TEMPLATE f(s) AS SELECT nothing FROM s; SELECT * FROM §f(t)",
        "in `f` (case.sql:2:32)",
    ),
    ("CREATE TEMPLATE f(s) AS SELECT 1 FROM s; SELECT * FROM f(t, §2)", "no parameter left"),
    (
        "CREATE TEMPLATE f(s, x) AS SELECT s.x FROM s; SELECT * FROM f(t, §v + 1)",
        "name of a column",
    ),
    ("CREATE TEMPLATE f(s, §S) AS SELECT 1; SELECT * FROM f(t)", "two parameters named"),
    ("CREATE TEMPLATE §tumble(s) AS SELECT 1", "built-in table function"),
    ("CREATE TEMPLATE f(s) AS SELECT 1; CREATE TEMPLATE §f(s) AS SELECT 2", "defined twice"),
    ("CREATE TEMPLATE f(s) AS SELECT * FROM f(s); SELECT * FROM §f(t)", "must not use itself"),
    ("CREATE TEMPLATE f(s) AS SELECT * FROM f(f(s)); SELECT * FROM §f(t)", "must not use itself"),
    (f"{DOUBLING} SELECT * FROM §d0(t, v)", "expands too far"),
]


@pytest.mark.parametrize(("program", "words"), WRONG, ids=[words for _, words in WRONG])
def test_a_mistake_is_reported_once_and_at_the_use(program, words):
    with pytest.raises(ProgramError) as raised:
        compile_sql(STREAM + program.replace("§", ""))
    (found,) = raised.value.diagnostics
    assert words in f"{found.message} {found.hint}"
    assert (found.span.source.name, found.span.start) == (
        "case.sql",
        len(STREAM) + program.index("§"),
    )


def test_only_the_templates_that_are_used_are_read():
    expansion._load.cache_clear()
    compile_sql(STREAM + "SELECT * FROM t")
    assert expansion._load.cache_info().currsize == 0
    compile_sql(STREAM + "SELECT * FROM spike(t, v)")
    assert expansion._load.cache_info().currsize == 1


def test_an_alarm_reads_a_template_live():
    rule = """param patience = 1 min
        alarm Frozen { from stuck(r, v, per => k, lasting => patience) as s per s.k when s.stuck }
        alarm Jumpy { from flapping(r, v, k, most => 1, period => 10 min) per k when flapping }"""
    with virtual(READINGS, rule) as run:
        for number, value in enumerate([1, 1, 1, 2, 3]):
            until(run, 30 * number)
            run.send("r", row(30 * number, v=value))
        until(run, 200)
        alarms = run.take("alarms")
    assert list(zip(seconds(alarms["time"]), alarms["alarm"], alarms["state"], strict=True)) == [
        (60, "Frozen", "raised"),
        (90, "Frozen", "cleared"),
        (120, "Jumpy", "raised"),
    ]


def test_a_rule_reads_a_template_from_another_file_of_its_project(shell):
    shell.write(
        "p/lib.sql", "CREATE TEMPLATE high(s, x, most = 5) AS SELECT *, x > most AS over FROM s"
    )
    shell.write("p/rules.tide", "alarm High {\n  from high(r, v, most => 7) as h\n  when h.over\n}")
    shell.write("r.csv", "ts,v\n2024-01-01T00:00:00Z,6\n2024-01-01T00:01:00Z,8\n")
    done = shell("run", "p", "--input", "r=r.csv", "--output", "alarms=-")
    assert done.column("time") == ["2024-01-01T00:01:00Z"]

    shell.write("p/lib.sql", "CREATE TEMPLATE high(s, x, most) AS SELECT y > most AS over FROM s")
    done = shell("check", "p", "--input", "r=r.csv")
    assert done.status == 2
    assert "rules.tide:2:8" in done.err
    assert "there is no column `y`" in done.err


def test_history_knows_a_projects_templates_and_its_patterns(shell, monkeypatch):
    topics = fake.install(monkeypatch)
    shell.write(
        "a.sql",
        """CREATE STREAM r (ts TIMESTAMP, machine STRING, value DOUBLE) WITH (url = 'fake://r');
        CREATE TEMPLATE jumps(s, x, by = 5) AS SELECT * FROM s MATCH_RECOGNIZE (
          MEASURES B.x AS reached PATTERN (A B) DEFINE B AS B.x > A.x + by);
        CREATE SINK out FROM r WITH (url = 'fake://out');""",
    )
    run_live(shell.folder, topics["r"], [reading(n, v) for n, v in enumerate([1, 3, 3, 20])])
    assert shell("history", "SELECT * FROM jumps(r, value)").column("reached") == [20]
    assert shell("history", "SELECT * FROM jumps(r, value, 1)").column("reached") == [3, 20]
    found = shell("history", "SELECT changes FROM flapping(r, value)")
    assert found.column("changes") == [0, 1, 1, 2]
