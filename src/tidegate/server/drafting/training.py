"""Training the models of the saved files, which a live run never does."""

import json
from collections import deque
from dataclasses import replace
from pathlib import Path
from typing import Any

from typing_extensions import TypedDict

from tidegate.diagnostics import mistake
from tidegate.runtime.launch import Launch
from tidegate.runtime.outputs import all_outputs
from tidegate.server.workspace import Workspace, is_empty
from tidegate.tools.training import on_bounded_data


class Model(TypedDict):
    name: str
    file: str
    parameters: dict[str, Any]


class Trained(TypedDict):
    rows: int
    models: list[Model]


def train(workspace: Workspace, state: Path, since: str | None, until: str | None) -> Trained:
    """It replaces the models' files, and what runs takes them up at the next deploy."""
    if is_empty(texts := workspace.saved()):
        raise mistake("no-model", "the program has no model to train")
    with workspace.compiled(texts, training=True) as (project, program):
        files = {each.name: each.path for each in program.destinations if each.path}
        project.options = replace(project.options, state=state)
        # All that it names has passed the fence, but for a hidden copy of history, made next.
        with (
            workspace.standing(texts, fence=lambda _: None),
            on_bounded_data(project, since, until) as ready,
        ):
            run = Launch(ready).run(all_outputs)
            deque(run.steps(), 0)
    models = [
        Model(
            name=name,
            file=str(path).removeprefix(f"{workspace.root}/"),
            parameters=json.loads(path.read_bytes()),
        )
        for name, path in files.items()
    ]
    return {"rows": run.report.total.accepted, "models": models}
