import signal

import pytest

from tests.commands import Shell
from tidegate.lang.common.limits import allow_deepest_program

# Hypothesis fails a test that changes the recursion limit, as a process's first program does.
allow_deepest_program()


@pytest.fixture
def shell(tmp_path, capfd):
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    yield Shell(tmp_path, capfd)
    for number, handler in handlers.items():
        signal.signal(number, handler)
