"""Exports a project to Flink, runs the script, and compares its rows with the embedded engine's."""

import json
import re
from collections import Counter
from dataclasses import replace

from tests.cases.harness import comparable
from tests.flink.running import from_json, written
from tests.spark.exports import Trial
from tidegate.export.exporting import exported
from tidegate.project.project import Project


def script_of(trial, live=()):
    """The inputs in `live` are bound to Kafka."""
    project = trial.project("flink")
    topics = [(name, f"kafka://localhost:9092/{name}") for name in live]
    project = Project.load([trial.folder], replace(project.options, inputs=topics))
    return exported(project, "flink")["job.sql"]


def statements(script):
    bare = re.sub(r"(?m)^--.*\n", "", script).strip()
    before, job = bare.split("EXECUTE STATEMENT SET")
    return [*(each.strip() for each in before.split(";\n")[:-1]), f"EXECUTE STATEMENT SET{job}"]


def with_files_for_topics(script, folder):
    """Flink's connector for Kafka is not on PyPI, so a file stands in for a topic."""
    options = r"'connector' = 'kafka',\s+'topic' = '(\w+)',[^;]*"
    return re.sub(
        options,
        rf"'connector' = 'filesystem', 'path' = '{folder}/\1.jsonl', 'format' = 'json')",
        script,
    )


def run(flink, trial, live=()):
    script = script_of(trial, live)
    (trial.root / "job.sql").write_text(script)
    flink.run(statements(with_files_for_topics(script, trial.folder)))
    trial.run_embedded()
    return script


def rows(trial, engine, name="result"):
    (schema,) = (
        d.node.schema for d in trial.project(engine).compile().destinations if d.name == name
    )
    path = trial.root / engine / f"{name}.jsonl"
    found = written(path) if engine == "flink" else map(json.loads, path.read_bytes().splitlines())
    return [comparable([from_json(row[f.name], f.type) for f in schema]) for row in found]


def assert_same(trial, name="result", arranged=Counter):
    assert arranged(rows(trial, "flink", name)) == arranged(rows(trial, "embedded", name))


def rejected(trial):
    """Return how many rows each engine set aside."""
    ours = (trial.root / "embedded" / "rejected.jsonl").read_bytes().splitlines()
    return len(written(trial.root / "flink" / "rejected.jsonl")), len(ours)


def trial_of(root, files, **options):
    return Trial(root, files, ["result.jsonl", "rejected.jsonl"], **options)
