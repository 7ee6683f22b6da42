"""Keeping what a user's Python prints out of the results."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock, get_ident
from typing import Any, TextIO

_lock = Lock()
_threads: list[int] = []


class _Fork:
    """Standard error for the threads that are in a user's code, while others print results."""

    def __init__(self, results: TextIO) -> None:
        self.results = results

    def __getattr__(self, name: str) -> Any:
        return getattr(sys.stderr if get_ident() in _threads else self.results, name)


@contextmanager
def printing_aside() -> Iterator[None]:
    """Send this thread's standard output to standard error."""
    with _lock:
        _threads.append(get_ident())
        if not isinstance(sys.stdout, _Fork):
            sys.stdout = _Fork(sys.stdout)
    try:
        yield
    finally:
        with _lock:
            _threads.remove(get_ident())
            if not _threads and isinstance(sys.stdout, _Fork):
                sys.stdout = sys.stdout.results
