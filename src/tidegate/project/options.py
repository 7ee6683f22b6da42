"""What a call adds to a project: the flags of the command line, or their Python keywords."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import field
from pathlib import Path
from typing import TYPE_CHECKING, Literal, get_args

from tidegate.diagnostics import mistake
from tidegate.frozen import frozen

if TYPE_CHECKING:
    from tidegate.catalog import InputDeclaration
    from tidegate.project.inputs.sources import Listener

Order = Literal["time", "arrival"]
EngineName = Literal["embedded", "spark"]


@frozen
class Options:
    inputs: Sequence[tuple[str, object]] = ()
    """Names with a URL, a path, or data in memory. A name may come more than once."""
    outputs: Sequence[tuple[str | None, str]] = ()
    """Names with a URL. None stands for the program's one bare SELECT."""
    times: Sequence[str] = ()
    """Each `COLUMN` or `NAME.COLUMN`."""
    params: Mapping[str, object] = field(default_factory=dict)
    profile: str | None = None
    order: Order | None = None
    timezone: str | None = None
    batch_rows: int | None = None
    """The most rows in one step. Results never depend on it."""
    actions: Mapping[str, object] = field(default_factory=dict)
    """By `Device` or `Device.Method`, a function or a URL."""
    services: Mapping[str, object] = field(default_factory=dict)
    """By the name of a service or of an interface, its Python or a URL."""
    engine: EngineName = "embedded"
    master: str | None = None
    """Spark's. With None, that of its own configuration, or else this machine."""
    dry_run: bool = False
    """Whether a live run only records its actions."""
    actuate: bool = False
    """Whether actions are delivered although files or the simulator caused them."""
    state: Path | None = None
    """The state folder. With None, a live run keeps nothing."""
    state_chosen: bool = False
    """Whether the caller named that folder. A simulation stays out of the default one."""
    virtual: bool = False
    """Whether every stream is live and is given its rows by hand, whatever its binding."""
    stubbed: Sequence[str] = ()
    """The services that such a run has stubs for."""
    simulated: bool = False
    """Whether every stream comes from the simulator, whatever its binding."""
    training: bool = False
    """Whether it trains the program's models, and does nothing else."""
    recorded: Path | None = None
    """The state folder whose history the inputs are, and whose replies therefore go with them."""
    listener: Listener | None = None
    """Gives the first messages of a live input whose columns are not declared."""
    fallback: Callable[[InputDeclaration], str | None] | None = None
    """May give a URL to a stream that has none."""

    def __post_init__(self) -> None:
        if self.dry_run and self.actuate:
            message = "a dry run sends no action, so it cannot also actuate"
            raise mistake("bad-option", message, hint="keep one of --dry-run and --actuate")
        if self.engine not in get_args(EngineName):
            message = f"there is no engine {self.engine!r}"
            raise mistake("bad-option", message, hint='use "embedded" or "spark"')
        if self.master is not None and self.engine != "spark":
            raise mistake("bad-option", "only Spark has a master", hint="add --engine spark")
