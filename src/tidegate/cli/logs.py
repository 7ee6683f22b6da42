"""What a live run has to say while it goes on."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import cast

from tidegate.cli.json_logs import JsonHandler, JsonStderr
from tidegate.cli.terminal import printable, styled

_COLOURS = {logging.INFO: "dim", logging.WARNING: "yellow"}


class _Line(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = printable(f"{self.formatTime(record, '%Y-%m-%d %H:%M:%S')} {record.getMessage()}")
        return styled(line, _COLOURS.get(record.levelno, "red"), sys.stderr)


@contextmanager
def logging_to_stderr() -> Iterator[None]:
    logger, stream = logging.getLogger("tidegate"), sys.stderr
    is_json = isinstance(stream, JsonStderr)
    handler = JsonHandler(cast(JsonStderr, stream)) if is_json else logging.StreamHandler(stream)
    handler.setFormatter(_Line())
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        logger.removeHandler(handler)
