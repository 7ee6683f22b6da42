"""The `tidegate` command. It imports little until it knows what it has been asked to do."""

import atexit
import gc
import io
import os
import sys

_RUNS = (["run"], ["sql"])


def main() -> None:
    # Imports make many objects and no garbage, and nothing here calls the BLAS that NumPy starts.
    gc.disable()
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")
    # Polars' allocator would keep freed memory apart for each thread.
    os.environ.setdefault("_RJEM_MALLOC_CONF", "narenas:1,muzzy_decay_ms:0")
    from tidegate.cli.exits import QuickExit

    atexit.register(leaving := QuickExit())  # The first to be registered is the last to be called.
    from tidegate.cli import commands

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # A query that starts with a comment is not an option.
    arguments = [f" {each}" if each.startswith("-- ") else each for each in sys.argv[1:]]

    # Typer would work out the options of every command.
    is_run = arguments[:1] in _RUNS
    app = commands.application([commands.run.app]) if is_run else commands.app
    try:
        app(arguments, prog_name="tidegate")
    except SystemExit as end:
        leaving.is_allowed = is_run and not end.code
        raise
    finally:
        gc.freeze()
