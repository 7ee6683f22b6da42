"""The `tidegate` command. It imports little until it knows what it has been asked to do."""

import gc
import io
import os
import sys


def main() -> None:
    # Imports make many objects and no garbage, and nothing here calls the BLAS that NumPy starts.
    gc.disable()
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")
    # Polars' allocator would keep freed memory apart for each thread.
    os.environ.setdefault("_RJEM_MALLOC_CONF", "narenas:1,muzzy_decay_ms:0")
    from tidegate.cli.commands import app

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # A query that starts with a comment is not an option.
    arguments = [f" {each}" if each.startswith("-- ") else each for each in sys.argv[1:]]

    try:
        app(arguments, prog_name="tidegate")
    finally:
        gc.freeze()
