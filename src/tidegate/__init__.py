"""Tidegate turns sensor streams into decisions and actions."""

import gc
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tidegate.api.app import App
    from tidegate.api.chain import Stream, stream, streams
    from tidegate.api.entry import load, sql
    from tidegate.api.models import Model
    from tidegate.api.results import Batch, Results, SetAsideWarning
    from tidegate.diagnostics import ProgramError, RunError, TidegateError, UserCodeError
    from tidegate.project.python.decorators import aggregate, function, stateful
    from tidegate.runtime.report import Report
    from tidegate.tools.testing.bench import Bench

__all__ = [
    "App",
    "Batch",
    "Bench",
    "Model",
    "ProgramError",
    "Report",
    "Results",
    "RunError",
    "SetAsideWarning",
    "Stream",
    "TidegateError",
    "UserCodeError",
    "aggregate",
    "function",
    "load",
    "sql",
    "stateful",
    "stream",
    "streams",
]

_HOMES = {
    "api.app": ("App",),
    "api.chain": ("Stream", "stream", "streams"),
    "api.entry": ("load", "sql"),
    "api.models": ("Model",),
    "api.results": ("Batch", "Results", "SetAsideWarning"),
    "diagnostics": ("ProgramError", "RunError", "TidegateError", "UserCodeError"),
    "project.python.decorators": ("aggregate", "function", "stateful"),
    "runtime.report": ("Report",),
    "tools.testing.bench": ("Bench",),
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that the command line starts without Polars."""
    for module, names in _HOMES.items():
        if name in names:
            return globals().setdefault(name, getattr(_imported(module), name))
    raise AttributeError(f"module 'tidegate' has no attribute {name!r}")


def _imported(module: str) -> ModuleType:
    # Imports make many objects and no garbage, so a collection would only cost time.
    collecting = gc.isenabled()
    gc.disable()
    try:
        return import_module(f"tidegate.{module}")
    finally:
        if not gc.get_freeze_count():
            # This makes them old at once, where three passes would go through them all.
            gc.freeze()
            gc.unfreeze()
        if collecting:
            gc.enable()


def __dir__() -> list[str]:
    return __all__
