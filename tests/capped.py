"""A child process whose memory and processor time are capped, for input that could exhaust them."""

import faulthandler
import gc
import os
import resource
import signal
import sys
import tempfile
import time
import traceback
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import chdir
from functools import cache
from multiprocessing import get_context, parent_process
from pathlib import Path
from threading import Thread

from tests.commands import Finished

MEMORY = 2 << 30
SECONDS = 20
_NETWORK = ("socket.connect", "socket.bind", "socket.sendto", "socket.getaddrinfo")
_STALLED = 8
"""A call that takes this many times its processor time by the clock is waiting for ever."""


class CapError(Exception):
    """The child died, and these are its last words."""


class Capped:
    """One child takes call after call, which spares each its imports. One that dies is replaced."""

    def __init__(self, folder):
        self._folder, self._pool = folder, None

    def __call__(self, function, *arguments, seconds=SECONDS):
        self._pool = self._pool or ProcessPoolExecutor(
            1, get_context("spawn"), _confine, [self._folder]
        )
        try:
            return self._pool.submit(_within, seconds, function, *arguments).result()
        except BrokenProcessPool:
            self.close()
            words = (self._folder / "err").read_text(errors="replace")
            raise CapError(words[-20_000:] or "it was killed") from None

    def close(self):
        if self._pool:
            self._pool.shutdown()
            self._pool = None


def command(files, *arguments):
    """In the child, run `tidegate` in a new folder that holds these texts or bytes."""
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for name, content in files.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            is_text = isinstance(content, str)
            Path(name).write_bytes(content.encode(errors="replace") if is_text else content)
        return tidegate(*arguments)


def tidegate(*arguments):
    """In the child, run it where we are. An exception that escapes is printed as Python would."""
    status = 0
    try:
        _main()(list(arguments), prog_name="tidegate")
    except SystemExit as ended:
        status = ended.code or 0
    except BaseException:
        traceback.print_exc()
        status = 70
    gc.unfreeze()
    return Finished(status, _taken(sys.stdout), _taken(sys.stderr))


@cache
def _main():
    from typer.main import get_command

    from tidegate.cli.commands import app

    return get_command(app).main


def _taken(stream):
    stream.flush()
    file = stream.fileno()
    text = os.pread(file, os.fstat(file).st_size, 0).decode(errors="replace")
    os.ftruncate(file, 0)
    return text


def _confine(folder):
    os.environ |= {"POLARS_MAX_THREADS": "2", "OPENBLAS_NUM_THREADS": "1"}
    for number, name in enumerate(["in", "out", "err"]):
        os.dup2(os.open(folder / name, os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND), number)
    sys.stdout.reconfigure(errors="backslashreplace")
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    faulthandler.enable()
    faulthandler.register(signal.SIGXCPU, chain=True)
    sys.addaudithook(_stay_offline)
    Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent():
    parent_process().join()
    os._exit(1)


def _stay_offline(event, arguments):
    is_native_client = event == "import" and arguments[0] in ("psycopg", "confluent_kafka")
    if is_native_client or event in _NETWORK:
        raise AssertionError(f"this child has no business on the network: {event}")


def _within(seconds, function, *arguments):
    hard = resource.getrlimit(resource.RLIMIT_CPU)[1]
    resource.setrlimit(resource.RLIMIT_CPU, (int(time.process_time()) + 1 + seconds, hard))
    faulthandler.dump_traceback_later(_STALLED * seconds, exit=True)
    try:
        return function(*arguments)
    finally:
        faulthandler.cancel_dump_traceback_later()
