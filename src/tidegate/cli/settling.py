"""The turn from importing to working, which every command that runs for long takes."""

import gc

from tidegate.cli.exits import stop_on_signals


def settle_in() -> None:
    stop_on_signals()  # Importing Polars replaced the handler.
    gc.freeze()
    gc.set_threshold(20_000)  # By default, each batch of messages would set off many passes.
    gc.enable()
