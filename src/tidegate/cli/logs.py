"""What a live run has to say while it goes on."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from tidegate.cli.terminal import printable, styled

_COLOURS = {logging.INFO: "dim", logging.WARNING: "yellow"}


class _Line(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = printable(f"{self.formatTime(record, '%Y-%m-%d %H:%M:%S')} {record.getMessage()}")
        return styled(line, _COLOURS.get(record.levelno, "red"), sys.stderr)


@contextmanager
def logging_to_stderr() -> Iterator[None]:
    logger, handler = logging.getLogger("tidegate"), logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Line())
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        logger.removeHandler(handler)
