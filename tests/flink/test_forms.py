"""Every Flink form of a scalar function gives the embedded engine's values and failures."""

import json
import re
import tempfile
from pathlib import Path

import pytest

from tests.cases.on_files import EVERY_EXPORT
from tests.flink import exports
from tests.flink.running import as_json, from_json, written
from tests.functions import aggregate_probes, probes
from tidegate.diagnostics import Mistakes
from tidegate.dialects.dialect import FLINK
from tidegate.dialects.flink import Script, View, translate
from tidegate.plan.nodes import Plan

ZONES = [
    "UTC",
    "Europe/Berlin",
    *(["Pacific/Marquesas", "Australia/Lord_Howe"] if EVERY_EXPORT else []),
]


def table(name, columns, path):
    declared = ", ".join(f"{column} {type_}" for column, type_ in columns)
    return (
        f"CREATE TABLE {name} ({declared}) WITH ('connector' = 'filesystem', 'path' = '{path}', "
        "'format' = 'json', 'json.timestamp-format.standard' = 'ISO-8601')"
    )


def plain(type_):
    return re.sub(r" NOT NULL|`", "", re.sub(r"(VAR)?CHAR\(\d+\)", "STRING", type_))


@pytest.mark.parametrize("zone", ZONES)
def test_scalar_forms_agree_with_the_embedded_engine(flink, tmp_path, zone):
    def evaluate(some):
        items = {"place": ("place", "INT")}
        for n, (expression, value, cause) in enumerate(some):
            items[f"v{n}"] = value, FLINK.type(expression.type)
            items |= {f"c{n}": (cause, "STRING")} if cause else {}
        out = Path(tempfile.mkdtemp(dir=tmp_path))
        select = ", ".join(f"{sql} AS {name}" for name, (sql, _) in items.items())
        found = flink.run(
            [
                f"SET 'table.local-time-zone' = '{FLINK.zone(zone)}'",
                table("t", [(c.name, FLINK.type(c.type)) for c in columns], source),
                table("results", [(name, type_) for name, (_, type_) in items.items()], out),
                f"CREATE TEMPORARY VIEW probed AS SELECT {select} FROM t",
                "INSERT INTO results SELECT * FROM probed",
            ]
        )
        wrong = {
            name: given
            for given, (name, (_, type_)) in zip(found, items.items(), strict=True)
            if plain(given) != plain(type_)
        }
        rows = sorted(written(out), key=lambda row: row["place"])
        return [
            (
                [from_json(row[f"v{n}"], x.type) for row in rows],
                [row.get(f"c{n}") for row in rows],
                wrong.get(f"v{n}"),
            )
            for n, (x, _, _) in enumerate(some)
        ]

    columns, source = probes.rows(FLINK), tmp_path / "rows.jsonl"
    rows = ({c.name: values[n] for c, values in columns.items()} for n in range(probes.HEIGHT))
    source.write_text("".join(json.dumps(row, default=as_json) + "\n" for row in rows))
    found = probes.printed(FLINK, zone, EVERY_EXPORT)
    assert len(found) > 50
    probes.assert_none(probes.disagreements(found, evaluate, columns, zone, at_once=100))


CLAUSES = [
    ("", False),
    ("FILTER (WHERE b)", False),
    ("OVER (PARTITION BY k ORDER BY ts RANGE INTERVAL '10' MINUTE PRECEDING)", False),
    ("OVER (PARTITION BY k ORDER BY ts ROWS 2 PRECEDING)", True),
    ("IGNORE NULLS OVER (PARTITION BY k ORDER BY ts)", False),
    ("", True),
]


@pytest.mark.parametrize(("clause", "live"), CLAUSES if EVERY_EXPORT else CLAUSES[1:2])
def test_aggregate_forms_agree_with_the_embedded_engine(flink, tmp_path, clause, live):
    def template(some):
        query = (aggregate_probes.framed if "OVER" in clause else aggregate_probes.grouped)(clause)(
            some
        )
        windows = "TUMBLE(t, ts, INTERVAL '1' DAY) GROUP BY window_start, window_end, k"
        return query.replace("t GROUP BY k", windows) if live else query

    def accepts(result):
        script, mistakes = Script("UTC", live=live), Mistakes()
        translate(script, Plan({"": result}), {}, lambda scan: View("t", ()), mistakes)
        mistakes.raise_any()

    some = aggregate_probes.calls(template, accepts)
    _, rows, _ = aggregate_probes.expected(template(some[:1]), "UTC", ties=False)
    files = {
        "query.sql": aggregate_probes.DECLARED + template(some),
        "t.jsonl": "".join(json.dumps(row, default=as_json) + "\n" for row in rows.to_dicts()),
        "tidegate.toml": 'inputs.t.url = "t.jsonl"',
    }
    trial = exports.trial_of(tmp_path, files)
    exports.run(flink, trial, ["t"] if live else [])
    assert len(some) > 10
    ours, theirs = (exports.rows(trial, engine) for engine in ("embedded", "flink"))
    probes.assert_none(aggregate_probes.differing(some, ours, theirs))
