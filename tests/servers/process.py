"""What the servers of the tests share: a free port, a child process, and waiting for either."""

import os
import shutil
import socket
import subprocess
import time

import pytest

LOOPBACK = "127.0.0.1"
APART = ["--map-root-user", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
"""For `unshare`: a network of its own, and no process that outlives the first."""


def free_port():
    with socket.create_server((LOOPBACK, 0)) as probe:
        return probe.getsockname()[1]


def until(condition, timeout=60, explain=lambda: ""):
    """Return the first true result of `condition`."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still waiting after {timeout} s. {explain()}"
        time.sleep(0.01)
    return result


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0


def program(name, *folders):
    path = os.pathsep.join([*map(str, folders), os.environ["PATH"], "/usr/sbin"])
    return shutil.which(name, path=path) or absent(name)


def absent(name):
    """Without a server a test is skipped, but in CI it fails."""
    give_up = pytest.fail if os.environ.get("CI") else pytest.skip
    return give_up(f"{name} is not installed: run `make servers`")


class Server:
    """A child process that listens on `port`. It can be stopped and started again."""

    def __init__(self, folder):
        self.folder, self.port, self.process = folder, free_port(), None

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        raise NotImplementedError

    def launch(self, command, ready=None, **options):
        with (self.folder / "server.log").open("ab") as log:
            self.process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=self.folder,
                **options,
            )
        ready = ready or (lambda: listens(self.port))
        until(lambda: self.process.poll() is not None or ready(), 120, self.log)
        assert self.process.poll() is None, self.log()

    def log(self):
        return (self.folder / "server.log").read_text(errors="replace")

    def stop(self):
        if self.process:
            self.process.terminate()
            try:
                self.process.wait(60)
            finally:
                self.process.kill()
