"""`tidegate.sql` and `tidegate.load`."""

import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import polars as pl

from tidegate.api.app import App
from tidegate.api.keywords import Order, options_of
from tidegate.api.session import Session
from tidegate.diagnostics import mistake
from tidegate.plan.nodes import Node
from tidegate.project.options import EngineName
from tidegate.project.program import Program
from tidegate.project.project import Project
from tidegate.project.python.decorators import decorated, sql_name
from tidegate.storage.folder import default_state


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
    engine: EngineName = "embedded",
    master: str | None = None,
    services: Mapping[str, object] | None = None,
    **inputs: object,
) -> pl.DataFrame:
    """Run a query on frames (Polars, pandas or Arrow), lists of dicts or paths, given by name.

    It can call `functions`, and the decorated functions that the caller can see. Of several
    statements, the last SELECT gives the result. Rejected or late rows raise a `SetAsideWarning`.
    `services` binds a service or an interface to a function, an object, a class or a URL.
    With `engine="spark"` it joins the process's Spark session, or starts one on `master`.
    """
    caller = sys._getframe(1)
    visible = decorated((caller.f_globals | caller.f_locals).values())
    named = [each for each in visible if sql_name(each).casefold() in query.casefold()]
    options = options_of(
        inputs, time=time, params=params, timezone=timezone, order=order, batch_rows=batch_rows
    )
    options = replace(options, services=services or {}, engine=engine, master=master)
    project = Project.of_query(query, options, [*named, *functions])
    (frame,) = Session(project, _last_query, writes=True).results().values()
    return frame


def load(
    *paths: str | PathLike[str],
    profile: str | None = None,
    fed: Sequence[str] = (),
    actions: Mapping[str, object] | None = None,
    services: Mapping[str, object] | None = None,
    state: str | PathLike[str] | Literal[False] | None = None,
    dry_run: bool = False,
    actuate: bool = False,
    time: str | Sequence[str] = (),
    params: Mapping[str, object] | None = None,
    functions: Iterable[Callable[..., Any]] = (),
    timezone: str | None = None,
    order: Order | None = None,
    batch_rows: int | None = None,
    engine: EngineName = "embedded",
    master: str | None = None,
    **inputs: object,
) -> App:
    """Load and check a project. Any other keyword binds an input, as in `sql`.

    `fed` names inputs that take their rows from `App.feed` although they have a binding.
    `actions` binds a `Device` or a `Device.Method` to a function or a URL. `state` is a live run's
    folder: by default `.tidegate` in the project, and with False it keeps nothing.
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
    places = [Path(path) for path in paths]
    options = replace(
        options,
        actions=actions or {},
        services=services or {},
        state=default_state(places) if state is None else Path(state) if state else None,
        state_chosen=bool(state),
        dry_run=dry_run,
        actuate=actuate,
        engine=engine,
        master=master,
    )
    return App(Project.load(places, options, functions), fed)


def _last_query(program: Program) -> dict[str, Node]:
    if not program.catalog.queries:
        raise mistake("no-output", "there is no bare SELECT to return", hint="end with one")
    last = program.catalog.queries[-1]
    return {next(each.name for each in program.destinations if each.node == last): last}
