"""MiniDLNA. It listens on every address, so it refuses to start outside a network of its own."""

import socket
import subprocess
import sys

import pytest

from tests.commands import ROOT
from tests.servers.process import APART, Server, program


def run_apart(module, *arguments):
    """Run a module where the loopback is the only network. All that it starts ends with it."""
    unshare = [program("unshare"), *APART]
    program("ip"), program("minidlnad")
    if subprocess.run([*unshare, "true"], capture_output=True).returncode:
        pytest.skip("this system allows no network namespace")
    command = [*unshare, sys.executable, "-m", module, *arguments]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=200)
    assert done.returncode == 0, done.stdout + done.stderr


class Minidlna(Server):
    UDN = "uuid:4d696e69-444c-164e-9d41-000000000001"

    def __init__(self, folder):
        assert [name for _, name in socket.if_nameindex() if _is_up(name)] == [], "use run_apart"
        subprocess.run([program("ip"), "link", "set", "lo", "up", "multicast", "on"], check=True)
        super().__init__(folder)
        (folder / "media").mkdir()
        (folder / "minidlna.conf").write_text(
            f"""port={self.port}
network_interface=lo
friendly_name=Family album
uuid={self.UDN.removeprefix("uuid:")}
media_dir={folder}/media
db_dir={folder}
log_dir={folder}
inotify=no
"""
        )

    def start(self):
        self.launch([program("minidlnad"), "-S", "-f", "minidlna.conf", "-P", self.folder / "pid"])


def _is_up(name):
    shown = subprocess.run([program("ip"), "link", "show", "up", "dev", name], capture_output=True)
    return bool(shown.stdout.strip())
