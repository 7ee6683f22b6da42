"""Where a page's commands print, and whether that is what the page shows."""

import io
import os
import pty
import re
import signal
import subprocess
import threading
from contextlib import suppress

from tests.servers.process import until

PATIENCE = 90
_PROGRESS = re.compile(r"\r\x1b\[K.*?(?=\r\x1b\[K)|\r\x1b\[K")
_VARYING = {
    r"\d{4}-\d\d-\d\dT[\d:]+\.\d+Z|^\d{4}-\d\d-\d\d [\d:]{8}\b": "(the clock)",
    r"\b[0-9a-f]{12}([0-9a-f]{4})?\b": "(a digest)",
    r"Took [\d.]+ s": "Took (some) s",
    r"─+": "─",
    r"[ \r]+": " ",
    r"^ | $": "",
}


def steady(text):
    """Return it without what differs from run to run."""
    text = _PROGRESS.sub("", text)
    for pattern, replacement in _VARYING.items():
        text = re.sub(pattern, replacement, text, flags=re.MULTILINE)
    return text.strip()


def pattern_of(shown):
    """In what a page shows, `...` stands for anything."""
    return re.compile(".*".join(map(re.escape, steady(shown).split("..."))), re.DOTALL)


class Screen(io.TextIOWrapper):
    """Both streams of a command in this process. It presses Ctrl-C once an input has tried."""

    def __init__(self, path, *, is_terminal, interrupts):
        super().__init__(io.FileIO(path, "w"), encoding="utf-8", write_through=True)
        self._is_terminal, self._interrupts = is_terminal, interrupts

    def isatty(self):
        return self._is_terminal

    def write(self, text):
        written = super().write(text)
        if self._interrupts and re.search(r"^\S+ \S+ \S+: (not )?connected", text):
            self._interrupts = False
            signal.raise_signal(signal.SIGINT)
        return written


class Job:
    """A command that goes on in a terminal of its own."""

    def __init__(self, arguments):
        self.printed, (self._screen, theirs) = "", pty.openpty()
        self._process = subprocess.Popen(
            arguments, stdin=subprocess.DEVNULL, stdout=theirs, stderr=theirs
        )
        os.close(theirs)
        self._reader = threading.Thread(target=self._read)
        self._reader.start()

    def _read(self):
        with suppress(OSError), os.fdopen(self._screen, encoding="utf-8", newline="\n") as screen:
            for line in screen:
                self.printed += line

    def wait_for(self, shown):
        """Its threads print in any order, so each line is looked for by itself."""
        lines = [pattern_of(line) for line in shown.splitlines()]
        until(
            lambda: all(any(map(each.fullmatch, self._lines())) for each in lines),
            timeout=PATIENCE,
            explain=lambda: f"The page shows:\n{shown}\nIt printed:\n{self.printed}",
        )

    def _lines(self):
        return [*steady(self.printed).split("\n"), ""]

    def stop(self):
        self._process.send_signal(signal.SIGINT)
        try:
            return self._process.wait(PATIENCE)
        finally:
            self._process.kill()
            self._reader.join()
