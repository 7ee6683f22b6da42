"""Exports a project, runs the application, and runs the same project on the embedded engine."""

import json
import re
import runpy
from collections import Counter
from contextlib import contextmanager
from dataclasses import replace

from tests.cases.harness import comparable
from tidegate.export.exporting import exported, write_export
from tidegate.project.options import Options
from tidegate.project.project import Project
from tidegate.runtime.bounded.embedded import EmbeddedRun
from tidegate.runtime.outputs import output_to

QUICK_ON_FEW_ROWS = {
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.codegen.factoryMode": "NO_CODEGEN",
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.shuffle.partitions": "1",
}


class Trial:
    """A project's folder. Each engine writes the outputs into a folder of its own beside it."""

    def __init__(self, root, files, outputs=("result.jsonl",), **options):
        self.root, self.folder, self.outputs = root, root / "project", outputs
        self.options = Options(**options)
        self.folder.mkdir()
        for name, content in files.items():
            (self.folder / name).write_bytes(
                content.encode() if isinstance(content, str) else content
            )

    def project(self, engine):
        outputs = [(name.split(".")[0], str(self.root / engine / name)) for name in self.outputs]
        return Project.load([self.folder], replace(self.options, outputs=outputs))

    def run_embedded(self):
        run = EmbeddedRun(
            self.project("embedded"),
            lambda program: [output_to(each, program.zone) for each in program.destinations],
        )
        for _ in run.steps():
            pass

    def export(self):
        self.files = exported(self.project("spark"), "spark")
        write_export(self.files, self.root / "export")
        return self.root / "export" / "app.py"

    @property
    def is_standalone(self):
        return list(self.files) == ["app.py"] and "import tidegate" not in self.files["app.py"]

    def run_exported(self, spark, *arguments):
        """Run it in this process's JVM, and leave the session as it was."""
        with application(spark, self.export(), arguments) as job:
            job.run()

    def rows(self, engine, name="result.jsonl"):
        path = self.root / engine / name
        files = sorted(path.glob("part-*")) if path.is_dir() else [path]
        lines = [line for file in files for line in file.read_text("utf-8").split("\n")]
        return [comparable(json.loads(line)) for line in lines if line]

    def bag(self, engine, name="result.jsonl"):
        return Counter(self.rows(engine, name))


@contextmanager
def settings_kept(spark):
    before = spark.conf.getAll
    for key, value in QUICK_ON_FEW_ROWS.items():
        spark.conf.set(key, value)
    try:
        yield
    finally:
        for key, value in spark.conf.getAll.items():
            if key not in before:
                spark.conf.unset(key)
            elif value != before[key]:
                spark.conf.set(key, before[key])


@contextmanager
def application(spark, path, arguments=()):
    """Yield the job of an application, with its program but before its run."""
    names = runpy.run_path(str(path))
    kind, zone = re.search(r'job = (\w+)\(".*", "(.*)"\)', path.read_text("utf-8")).groups()
    shared = spark.builder.getOrCreate()
    with settings_kept(shared):
        job = names[kind]("test", zone, list(arguments))
        try:
            names["program"](job)
            yield job
        finally:
            for query in shared.streams.active:
                query.stop()
            shared.catalog.clearCache()
