import signal

import pytest

from tests.commands import Shell


@pytest.fixture
def shell(tmp_path, capfd):
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    yield Shell(tmp_path, capfd)
    for number, handler in handlers.items():
        signal.signal(number, handler)
