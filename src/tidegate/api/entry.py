"""`tidegate.sql` and `tidegate.load`."""

import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from tidegate.api.app import App
from tidegate.api.keywords import Order, options_of
from tidegate.api.session import Session
from tidegate.diagnostics import mistake
from tidegate.plan.nodes import Node
from tidegate.project.program import Program
from tidegate.project.project import Project
from tidegate.project.user_functions import decorated, sql_name


def sql(
    query: str,
    /,
    *,
    time: str | Sequence[str] = (),
    params: Mapping[str, object] | None = None,
    functions: Iterable[Callable[..., Any]] = (),
    timezone: str | None = None,
    order: Order | None = None,
    batch_rows: int | None = None,
    **inputs: object,
) -> pl.DataFrame:
    """Run a query on frames (Polars, pandas or Arrow), lists of dicts or paths, given by name.

    It can call `functions`, and the decorated functions that the caller can see. Of several
    statements, the last SELECT gives the result. Rejected or late rows raise a `SetAsideWarning`.
    """
    caller = sys._getframe(1)
    visible = decorated((caller.f_globals | caller.f_locals).values())
    named = [each for each in visible if sql_name(each).casefold() in query.casefold()]
    options = options_of(
        inputs, time=time, params=params, timezone=timezone, order=order, batch_rows=batch_rows
    )
    project = Project.of_query(query, options, [*named, *functions])
    (frame,) = Session(project, _last_query, writes=True).results().values()
    return frame


def load(
    *paths: str | PathLike[str],
    profile: str | None = None,
    fed: Sequence[str] = (),
    time: str | Sequence[str] = (),
    params: Mapping[str, object] | None = None,
    functions: Iterable[Callable[..., Any]] = (),
    timezone: str | None = None,
    order: Order | None = None,
    batch_rows: int | None = None,
    **inputs: object,
) -> App:
    """Load and check a project. Any other keyword binds an input, as in `sql`.

    `fed` names inputs that take their rows from `App.feed` although they have a binding.
    """
    options = options_of(
        inputs,
        time=time,
        params=params,
        profile=profile,
        timezone=timezone,
        order=order,
        batch_rows=batch_rows,
    )
    return App(Project.load([Path(path) for path in paths], options, functions), fed)


def _last_query(program: Program) -> dict[str, Node]:
    if not program.catalog.queries:
        raise mistake("no-output", "there is no bare SELECT to return", hint="end with one")
    last = program.catalog.queries[-1]
    return {next(each.name for each in program.destinations if each.node == last): last}
