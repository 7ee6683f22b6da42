"""Training a model in an application."""

from typing import Any

from tidegate.engines.spark.training import trained
from tidegate.engines.training.fitting import UntrainableError
from tidegate.export.spark.support.job import Job


def train(job: Job, name: str, source: str, schema: str, **recipe: Any) -> None:
    """Make the view `name`, whose one row is the model. Unlike a step, it is computed at once."""
    try:
        job.view(name, trained(job.spark.table(f"`{source}`"), schema, **recipe))
    except UntrainableError as error:
        raise SystemExit(f"Cannot train {name}: {error}.") from None
