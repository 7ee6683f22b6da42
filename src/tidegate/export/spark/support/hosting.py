"""The steps that Spark lacks, which Tidegate runs from its copy of the project."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tidegate.export.spark.support.job import Job
from tidegate.export.spark.support.places import filled


def carried(paths: Sequence[str]) -> list[str]:
    return [str(Path(__file__).absolute().parent / path) for path in paths]


def through_tidegate(
    job: Job, paths: Sequence[str], steps: Mapping[str, str], **options: Any
) -> None:
    """Make a view of each step, which is given by its id."""
    from tidegate.export.spark.hosted import hosted_views

    options["inputs"] = [(name, filled(url)) for name, url in options.get("inputs", ())]
    options["outputs"] = [(name, filled(url)) for name, url in options.get("outputs", ())]
    rows = hosted_views(job.spark, carried(paths), steps, job.paths["input"], options)
    for stream, parts in job.set_aside.items():
        parts.append(rows[stream])
    for name in steps:
        job.view(name, rows[name])
