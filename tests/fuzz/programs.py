"""Mutants of what users write, each checked, and run if it passes."""

import csv
import io
import json
import re
import tomllib
from functools import cache

import tomlkit

from tests.cases.case_files import read_text_cases
from tests.commands import ROOT
from tests.designs.test_design_mistakes import BASE
from tests.fuzz import flows
from tests.fuzz.mutation import Tokens, Trees, varied_text
from tests.fuzz.outcomes import Trial
from tests.lang.designs import compile_design
from tidegate.diagnostics import ProgramError, Source
from tidegate.functions import FunctionRegistry
from tidegate.lang.common.syntax import Unreadable, only
from tidegate.lang.design.parsing import parse_design
from tidegate.lang.sql import parse_sql

_PARSERS = {"sql": parse_sql, "tide": parse_design}
_TYPES = "INT BIGINT DOUBLE STRING BOOLEAN TIMESTAMP DATE TIME INTERVAL BLOB DECIMAL(38,0)"
_FORMS = [
    *("NULL", "-{}", "({} + {})", "({} * 1e308)", "({} / 0)", "[{}]", "ROW({}, {})", "NOT {}"),
    *("({} IS NULL)", "({} IN (NULL, {}))", "CASE WHEN TRUE THEN {} END", "(SELECT {})", "({})"),
    *("LAG({}) OVER ()", "({} + INTERVAL '9000' YEAR)", "({} - INTERVAL '1' MONTH)", "{}[1]"),
    *(f"CAST({{}} AS {name})" for name in _TYPES.split()),
]
_EXTREMES = [
    *("", "0", "-1", "2147483647", "9223372036854775807", "-9223372036854775808", "1e308", "NaN"),
    *("-Infinity", "0001-01-01T00:00:00Z", "9999-12-31T23:59:59Z", "1969-12-31T23:59:59.999999Z"),
]
_SIMULATE = ("simulate", ".", "--speed", "max", "--output", "actions=-")
_TESTED = ("cold-chain", "energy", "lighting", "oee", "parking", "surveillance")
_URL = re.compile(r"[\w.+:]+://[^'\"]*|(?<=['\"])/[^'\"]+")
"""No mutant that runs may learn of a server, or of a path outside its folder."""
_SERVERS = re.compile(r"(postgresql|influxdb)://[^\"]*")


@cache
def _cases():
    paths = sorted((ROOT / "tests" / "cases").glob("*.cases"))
    return [case for path in paths for case in read_text_cases(path)]


@cache
def _project(name):
    folder = ROOT / "examples" / name
    suffixes = (".tide", ".sql", ".toml", ".csv", ".json", ".py")
    paths = (path for path in sorted(folder.rglob("*")) if path.suffix in suffixes)
    texts = {str(path.relative_to(folder)): path.read_text(encoding="utf-8") for path in paths}
    return {name: text for name, text in texts.items() if not name.startswith((".", "data/"))}


def _corpus(suffix, language):
    """Return the examples' files of a kind, and the snippets of the docs."""
    paths = sorted((ROOT / "examples").glob(f"*/*{suffix}"))
    pages = "".join(each.read_text("utf-8") for each in sorted((ROOT / "docs").rglob("*.md")))
    snippets = re.findall(r"(?ms)^```(\w*)[^\n]*\n(.*?)^```", pages)
    is_design = re.compile(r"(?m)^(device|alarm|policy|context|stream) \w+.*\{").search
    return [path.read_text("utf-8") for path in paths] + [
        text
        for tag, text in snippets
        if (is_design(text) and "tide") == language or tag == language
    ]


@cache
def _tokens(language):
    names = sorted(FunctionRegistry.built_in().names())
    calls = [f"{name}({given})" for name in names for given in ("{}", "{}, {}", "{}, 2")]
    cases = [case.program for case in _cases() if language == "sql"]
    texts = (_URL.sub("r.csv", text) for text in _corpus(f".{language}", language))
    return Tokens([*texts, *cases], _FORMS * 15 + calls)


def _mutant(language, text, chance):
    """Syntax mistakes are the cheapest to come by, so most of them are passed over."""
    while True:
        mutant = _tokens(language).mutant(text, chance)
        if chance.random() < 0.15 or _parses(language, mutant):
            return mutant


def _parses(language, text):
    try:
        return not only(Unreadable, _PARSERS[language](Source("", text)))
    except ProgramError:
        return False


def sql(chance):
    """A query case, with its rows in files. Now and then a value in them is extreme."""
    case = chance.choice(_cases())
    lines = case.program.split("\n")
    kept = len(case.inputs) if chance.random() < 0.9 else 0
    query, rows = "\n".join(lines[kept:]), case.inputs
    if chance.random() < 0.2:
        rows = {name: _with_an_extreme(each, chance) for name, each in rows.items()}
    else:
        query = _mutant("sql", query, chance)
    files = {f"{name}.csv": _csv(each) for name, each in rows.items()}
    files["case.sql"] = "\n".join([*lines[:kept], query])
    files["tidegate.toml"] = f'timezone = "{case.zone}"\n' + "".join(
        f'inputs.{name} = {{ url = "{name}.csv", csv.header = false }}\n' for name in rows
    )
    return Trial(files, chance.choice(["run"] * 9 + ["explain"]), ".")


def _with_an_extreme(rows, chance):
    rows = [list(row) for row in rows]
    for row in chance.sample(rows, min(len(rows), 2)):
        row[chance.randrange(len(row))] = chance.choice(_EXTREMES)
    return rows


def _csv(rows):
    csv.writer(text := io.StringIO()).writerows(rows)
    return text.getvalue()


def _one_changed(name, suffixes, change, chance):
    """Return an example, with a file changed, and with only one of its test cases."""
    files = dict(_project(name))
    files["tidegate.toml"] = _SERVERS.sub(r"\1.csv", files["tidegate.toml"]).replace("key =", "#")
    for path in (path for path in files if path.endswith(".test.toml")):
        files[path] = tomlkit.dumps({"case": [chance.choice(tomllib.loads(files[path])["case"])]})
    path = chance.choice([path for path in files if path.endswith(suffixes)])
    return files | {path: change(path, files[path])}


def designs(chance):
    """An example with a change to its design or its SQL, under one of its own tests."""

    def change(path, text):
        return _mutant(path.rpartition(".")[2], text, chance)

    name = chance.choice(_TESTED)
    files = _one_changed(name, (".tide", ".sql"), change, chance)
    return Trial(files, chance.choice(["test"] * 4 + ["explain"]), ".")


def snippets(chance):
    """A design from anywhere, alone, on simulated devices."""
    text = _mutant("tide", chance.choice(_designs()), chance)
    return Trial({"design.tide": text}, *_SIMULATE, "--for", "3 min", "--instances", "2")


@cache
def _designs():
    texts = (_URL.sub("r.csv", text) for text in [BASE, *_corpus(".tide", "tide")])
    return list(filter(_stands_alone, texts))


def _stands_alone(design):
    try:
        return bool(compile_design(design))
    except ProgramError:
        return False


@cache
def _settings():
    documents = map(tomllib.loads, _corpus("tidegate.toml", "toml"))
    documents = [each for each in documents if "case" not in each]
    return documents, Trees(documents)


def _toml(trees, text, chance):
    if chance.random() < 0.1:
        return Tokens([text]).mutant(text, chance)
    return tomlkit.dumps(trees.mutant(tomllib.loads(text), chance))


def settings(chance):
    """Any connector's settings from the docs, or an example's. They are only checked."""
    documents, trees = _settings()
    if chance.random() < 0.4:
        files = dict(_project(chance.choice([*_TESTED[:4], "surveillance"])))
        profiles = tomllib.loads(files["tidegate.toml"])["profiles"]
        files["tidegate.toml"] = _toml(trees, files["tidegate.toml"], chance)
        return Trial(files, "check", ".", *chance.choice([[], ["--profile", *profiles]]))
    document = chance.choice(documents)
    columns = "ts TIMESTAMP, id STRING, sensor STRING, value DOUBLE"
    streams = dict.fromkeys([*document.get("inputs", ()), *document.get("outputs", ()), "s"])
    devices = (name for name in document.get("actions", ()) if name not in streams)
    files = {
        "tidegate.toml": _toml(trees, tomlkit.dumps(document), chance),
        "streams.sql": "".join(f'CREATE STREAM "{name}" ({columns});' for name in streams),
        "devices.tide": "action A { Start(speed as Integer); Stop(); }"
        + "".join(f"device {name} {{ action A; }}" for name in devices),
    }
    return Trial(files, "check", ".")


def simulator(chance):
    """The simulator's settings in an example, run for a little while."""

    def change(path, text):
        document = tomllib.loads(text)
        inputs = document["profiles"]["sim"]["inputs"]
        name = chance.choice(list(inputs))
        own = inputs[name] | {"faults": _FAULTS, "seed": 3, "start": "2024-03-31 00:55"}
        inputs[name] = Trees([own]).mutant(own, chance)
        return tomlkit.dumps(document)

    files = _one_changed(chance.choice(_TESTED[:4]), "tidegate.toml", change, chance)
    return Trial(files, *_SIMULATE, "--profile", "sim", "--for", "20 min")


_FAULTS = {"late": 0.2, "garbage": 0.1, "silence": 0.5, "clock": 1, "outage": "5 min"}


@cache
def _scripts():
    paths = sorted((ROOT / "examples").glob("*/tests/*.test.toml"))
    return Trees([tomllib.loads(path.read_text("utf-8")) for path in paths])


def test_files(chance):
    def change(path, text):
        return _toml(_scripts(), text, chance)

    return Trial(_one_changed(chance.choice(_TESTED), ".test.toml", change, chance), "test", ".")


def drawn(chance):
    """A part of the flow that has every type of node."""
    document = flows.some_nodes(chance)
    node = chance.choice([x for x in document["nodes"].values() if x["settings"].get("url") != "-"])
    if chance.random() < 0.15:
        document = _flow_trees().mutant(document, chance)
    elif (key := chance.choice(list(node["settings"]))) in ("where", "when", "query", "on"):
        node["settings"][key] = _tokens("sql").mutant(node["settings"][key], chance)
    else:
        node["settings"] = _flow_trees().mutant(node["settings"], chance)
    text = json.dumps(document, indent=1)
    text = Tokens([text]).mutant(text, chance) if chance.random() < 0.05 else text
    never_ends = "schedule" in text.lower()
    files = flows.FILES | {"plant.flow.json": text}
    return Trial(files, "explain" if never_ends else "run", ".", "--output", "late=-")


@cache
def _flow_trees():
    return Trees([flows.NODES])


def models(chance):
    line = {"format": 1, "type": "linear_regression", "features": ["latitude"], "weights": [2.0]}
    saved = [json.loads(_project("taxi")["sectors.model.json"]), line | {"intercept": 1.5}]
    files = {
        "m.json": json.dumps(Trees(saved).mutant(chance.choice(saved), chance)),
        "r.csv": "latitude,longitude\n48.1,11.5\n1e308,-1e308\n,11.6\n",
    }
    query = "CREATE MODEL m WITH (url = 'm.json'); SELECT * FROM m(r)"
    return Trial(files, "sql", query, "--input", "r=r.csv")


_TIMED = {
    "1 hr 30 min": [
        "alarm A {{ from D as d when d.v > 1 for {} }}",
        "alarm A {{ from D as d when silent {} }}",
        "alarm A {{ from D as d when d.v > 1 execute D.On() repeat every {} }}",
        "alarm A {{ from D as d when d.v > 1 min on {0} min off {0} cooldown {0} }}",
        "stream M {{ v : Float }} stream S {{ from D as d create M(avg(d.v)) window {} }}",
    ],
    "Mon-Fri 08:00-12:00, 22:00-06:00": ["alarm A {{ from D as d when d.v > 1 during {} }}"],
    "*/15 1-3,22 * 1-12 MON-FRI": ['policy P {{ at "{}" execute D.On() }}'],
    "0 30 2 L 3 0#2": ['policy P {{ at "{}" execute D.On() }}'],
}
_DEVICE = "action Switch { On(); } device D { source v as Float; action Switch; }\n"
_READINGS = "ts,id,v\n2024-03-31 00:10,a,2\n2024-03-31 03:40,a,2\n2024-03-31 04:00,a,0\n"


def schedules(chance):
    """Lengths of time, hours and cron fields, in rules, over a change of the clocks."""
    written = chance.choice(list(_TIMED))
    if chance.random() < 0.7:
        mutant = varied_text(written, chance)
    else:
        mutant = Tokens(_TIMED).mutant(written, chance)
    files = {
        "d.tide": _DEVICE + chance.choice(_TIMED[written]).format(mutant),
        "d.csv": _READINGS,
        "tidegate.toml": 'timezone = "Europe/Berlin"',
    }
    return Trial(files, "run", ".", "--input", "D=d.csv", "--output", "actions=-")
