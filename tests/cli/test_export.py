"""`tidegate export`, as far as it needs no JVM. tests/spark runs what it writes."""

import ast

import pytest

HOURLY = """
CREATE STREAM warm AS SELECT * FROM r WHERE v > threshold;
SELECT window_start, MAX(v) AS peak FROM TUMBLE(warm, ts, INTERVAL '1' HOUR) GROUP BY 1;
"""
PATTERN = """
SELECT * FROM r MATCH_RECOGNIZE (ORDER BY ts MEASURES A.v AS v PATTERN (A) DEFINE A AS A.v > 1);
"""
DECLARED = "CREATE STREAM r (ts TIMESTAMP, v DOUBLE);"
TO_SPARK = ("export", "q.sql", "--to", "spark", "--out", "out", "--set", "threshold=3")


def export(shell, sql, *flags):
    shell.write("q.sql", sql)
    return shell(*TO_SPARK, *flags)


def everything_written(shell):
    return "".join(p.read_text() for p in (shell.folder / "out").rglob("*") if p.is_file())


def imported(text):
    found = (n for n in ast.walk(ast.parse(text)) if isinstance(n, ast.Import | ast.ImportFrom))
    return {(getattr(n, "module", None) or n.names[0].name).partition(".")[0] for n in found}


def test_an_application_names_its_steps_and_imports_no_tidegate(shell):
    shell.write("r.csv", "ts,v\n2024-01-01 10:00,5\n")
    done = export(shell, HOURLY, "--input", "r=r.csv")
    assert (done.status, done.out) == (0, "Wrote out/app.py\n")
    text = shell.read("out/app.py")
    assert 'job.step("warm"' in text
    assert f'CsvInput("{shell.folder / "r.csv"}"' in text
    assert "pyspark" in imported(text)
    assert not imported(text) & {"tidegate", "polars", "confluent_kafka"}


def test_inferred_types_are_those_of_the_whole_start_of_a_file(shell):
    shell.write("r.jsonl", '{"v": 1, "pad": "................"}\n' * 300_000 + '{"v": 1.5}\n')
    assert export(shell, "SELECT v FROM r WHERE v > threshold", "-i", "r=r.jsonl").status == 0
    assert 'Field("v", "DOUBLE")' in shell.read("out/app.py")


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("r.csv", "Export of Monday\n\nts,v\n2024-01-01,1\n2024-01-02,2\n", "lines above it"),
        ("r.csv", "ts,v\n2024-W01-1,1\n", "text such as '2024-W01-1'"),
        ("r.csv", "ts,v\n2024-10-27 01:30,1\n", "an hour that the clocks repeat"),
        ("r.json", '[\n{"ts": "2024-01-01", "v": 1}\n]\n', "this format"),
        ("_r.csv", "ts,v\n2024-01-01,1\n", "a file named _r.csv"),
    ],
)
def test_tidegate_reads_what_spark_would_read_otherwise(shell, name, content, reason):
    shell.write(name, content)
    shell.write("tidegate.toml", f'timezone = "Europe/London"\ninputs.r.url = "{name}"')
    done = export(shell, DECLARED + HOURLY)
    assert done.status == 0, done.err
    assert reason in shell.read("out/app.py").partition("import")[0]
    assert f'"{shell.folder / name}"' in shell.read("out/.project/tidegate.toml")


def test_all_refusals_come_at_once_with_their_lines_and_nothing_is_written(shell):
    shell.write("tidegate.toml", '[inputs.r]\nurl = "kafka://localhost/r"\ndrop_duplicates = true')
    done = export(shell, f"{DECLARED}\nCREATE STREAM s (v INT);\nSELECT * FROM r; SELECT * FROM s")
    assert done.status == 2
    assert "tidegate.toml:3" in done.err
    assert "q.sql:2" in done.err
    assert not (shell.folder / "out").exists()


@pytest.mark.parametrize("sql", [HOURLY, PATTERN + "SELECT threshold"])
def test_no_secret_is_written(shell, monkeypatch, sql):
    monkeypatch.setenv("KEY", "from-the-environment")
    shell.write(
        "tidegate.toml",
        """
        [inputs.r]
        url = "kafka://ann:in%20the%20url@localhost/r"
        options = { "client.rack" = "${KEY}", "client.id" = "an-option" }
        [profiles.other.inputs.r]
        password = 'of-another-profile'
        """,
    )
    sink = """CREATE SINK copy FROM r
              WITH (url = 'kafka://localhost/c', username = 'b', password = 'pw-of-b')"""
    done = export(shell, DECLARED + sql + ";" + sink)
    assert done.status == 0, done.err
    text = everything_written(shell)
    for secret in ("from-the-env", "in%20the", "in the url", "an-option", "of-another", "pw-of-b"):
        assert secret not in text
    for reference in ("${KEY}", "${R_SECRET}", "${COPY_PASSWORD}"):
        assert reference in text


@pytest.mark.parametrize(
    ("settings", "flags"),
    [
        ("url = 'mqtt://ann:hunter2@localhost/r'", ["-i", "r=r.csv"]),
        ("url = 'mqtt://localhost/r', username = 'a', password = 'hunter2'", ["-i", "r=r.csv"]),
        ("url = 'mqtt://localhost/r', username = 'a', password = 'it''s hunter2'", []),
        ("url = 'mqtt://localhost/r'", ["-o", "http://localhost/in?a=1&api_key=hunter2&b=2"]),
        (
            "url = 'mqtt://localhost/r'",
            ["-o", "http://localhost/hooks/T0/x8Kq0hunter2Zr4Lm7Pw9Tb1"],
        ),
        ("url = 'mqtt://localhost/r'", ["-o", "http://localhost/bot12:A-x8Kq0hunter2Zr4/send?a=1"]),
        ("url = 'mqtt://localhost/r'", ["-o", "http://localhost/hunter2"]),
        ("url = 'mqtt://localhost/r'", ["-o", "http://hunter2@localhost"]),
        ("url = 'mqtt://localhost/r'", ["-o", "http://localhost?sig=hunter2"]),
        ("url = 'http://localhost/it''s.hunter2/now', poll = '1 s'", ["-i", "r=r.csv"]),
    ],
)
def test_nor_is_one_that_is_overridden_escaped_or_in_a_url(shell, settings, flags):
    shell.write("r.csv", "ts,v\n2024-01-01 10:00,5\n")
    declared = DECLARED.replace(";", f" WITH ({settings});")
    done = export(shell, declared + PATTERN.replace("> 1", "> threshold"), *flags)
    assert done.status == 0, done.err
    assert "hunter2" not in everything_written(shell)
    assert "from the driver's environment" in shell.read("out/app.py")


def test_text_of_a_query_stays_text_in_the_application(shell):
    shell.write("r.csv", 'v,"a\\b"\n4,1\n')
    sql = """SELECT '\"\"\"); import os #\\' AS x, '${HOME}' AS y, * FROM r WHERE v > threshold"""
    assert export(shell, sql, "-i", "r=r.csv").status == 0
    text = shell.read("out/app.py")
    constants = [n.value for n in ast.walk(ast.parse(text)) if isinstance(n, ast.Constant)]
    assert any(isinstance(c, str) and '\'"""); import os #\\\\\' AS x' in c for c in constants)
    assert "${HOME}" not in text


def test_an_export_replaces_an_earlier_one_and_no_other_file(shell):
    shell.write("r.csv", "ts,v\n2024-01-01 10:00,5\n")
    assert export(shell, PATTERN + "SELECT threshold", "-i", "r=r.csv").status == 0
    assert (shell.folder / "out/.project/q.sql").exists()
    assert export(shell, HOURLY, "-i", "r=r.csv").status == 0
    assert not (shell.folder / "out/.project/q.sql").exists()

    (shell.folder / "out/.tidegate-export").unlink()
    shell.write("out/app.py", "mine")
    done = export(shell, HOURLY, "-i", "r=r.csv")
    assert (done.status, shell.read("out/app.py")) == (2, "mine")
    assert "did not write it" in done.err


def test_an_output_may_not_be_an_input(shell):
    shell.write("r.csv", "ts,v\n2024-01-01 10:00,5\n")
    done = export(shell, HOURLY, "-i", "r=r.csv", "-o", "result=r.csv")
    assert done.status == 2
    assert "would overwrite" in done.err


@pytest.mark.parametrize(
    ("url", "copied"),
    [
        ("https://localhost:81/k3y/{v}?a=1", "https://localhost:81/${COPY_PATH}"),
        ("https://a:pw@localhost/k3y", "https://a:${COPY_SECRET}@localhost/${COPY_PATH}"),
        ("http://localhost/k3y/${CITY}/", "http://localhost/${COPY_PATH}${CITY}/"),
        ("http://localhost/${CITY}", "http://localhost/${CITY}"),
        ("notify:json://localhost/k3y", "notify:${COPY_SECRET}"),
        ("mqtt://a:pw@localhost/t/pw", "mqtt://a:${COPY_SECRET}@localhost/t/pw"),
        (
            "postgresql://db/d?password=pw&port=1",
            "postgresql://db/d?password=${COPY_SECRET}&port=1",
        ),
    ],
)
def test_a_url_keeps_all_but_what_may_be_secret(shell, monkeypatch, url, copied):
    monkeypatch.setenv("CITY", "Leeds")
    shell.write("r.csv", "ts,v\n2024-01-01 10:00,5\n")
    shell.write("tidegate.toml", f'profiles.other.outputs.copy.url = "{url}"')
    done = export(shell, DECLARED + PATTERN.replace("> 1", "> threshold"), "-i", "r=r.csv")
    assert done.status == 0, done.err
    assert shell.read("out/.project/tidegate.toml").endswith(f'url = "{copied}"')
