"""The `tidegate` command. It imports little until it knows what it has been asked to do."""

import gc
import os

_OBJECTS_BETWEEN_COLLECTIONS = 200_000


def main() -> None:
    # Imports make many objects and no garbage, and nothing here calls the BLAS that NumPy starts.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from tidegate.cli.commands import app

    try:
        app(prog_name="tidegate")
    finally:
        gc.freeze()
