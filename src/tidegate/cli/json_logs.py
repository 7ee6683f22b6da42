"""Standard error as one JSON object a line, for a log collector."""

import io
import json
import logging
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from datetime import UTC, datetime
from typing import TextIO

_DIAGNOSTIC = re.compile(r"(?:.*: )?error\[")


class JsonStderr(io.TextIOBase):
    """What is not a log record, such as the summary or a user's `print`, is wrapped as one."""

    def __init__(self, stream: TextIO) -> None:
        self._stream, self._unfinished = stream, ""

    def write(self, text: str) -> int:
        self._unfinished += text
        if text.endswith("\n"):
            lines, self._unfinished = self._unfinished.rstrip(), ""
            self.log("error" if _DIAGNOSTIC.match(lines) else "info", lines)
        return len(text)

    def log(self, level: str, message: str) -> None:
        time = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        self._stream.write(json.dumps({"time": time, "level": level, "message": message}) + "\n")
        self._stream.flush()


class JsonHandler(logging.Handler):
    def __init__(self, stream: JsonStderr) -> None:
        super().__init__()
        self._stream = stream

    def emit(self, record: logging.LogRecord) -> None:
        self._stream.log(record.levelname.lower(), record.getMessage())


@contextmanager
def logs_as(form: str) -> Iterator[None]:
    with redirect_stderr(JsonStderr(sys.stderr) if form == "json" else sys.stderr):
        yield
