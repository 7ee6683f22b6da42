"""PostgreSQL. It will not run as root, so root runs it as `nobody`."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

from tests.servers.process import LOOPBACK, Server, program

USER, PASSWORD = "tidegate", "postgres-secret"


class Postgresql(Server):
    def __init__(self, folder, primary=None):
        """Any user must be able to reach `folder`. With a `primary`, it is a standby of that."""
        super().__init__(folder)
        self._folders = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
        self._as = {"user": "nobody"} if os.geteuid() == 0 else {}
        if self._as:
            shutil.chown(folder, **self._as)
        (folder / "password").write_text(PASSWORD)
        options = ["-D", "data", "-U", USER, "--pwfile=password", "-A", "scram-sha-256", "-N"]
        command = [program("initdb", *self._folders), *options, "--encoding=UTF8", "--locale=C"]
        if primary:
            options = ["-D", "data", "-d", primary.url(), "-R", "-N", "--checkpoint=fast"]
            command = [program("pg_basebackup", *self._folders), *options]
        subprocess.run(command, cwd=folder, check=True, capture_output=True, **self._as)

    def start(self):
        place = ["-h", LOOPBACK, "-p", str(self.port)]
        probe = [program("pg_isready", *self._folders), "-q", *place]
        self.launch(
            [program("postgres", *self._folders), "-D", "data", "-F", "-k", "", *place],
            ready=lambda: subprocess.run(probe).returncode == 0,
            **self._as,
        )

    def stop(self):
        if self.process:
            self.process.send_signal(signal.SIGINT)  # SIGTERM would wait for the clients.
        super().stop()

    def url(self, database="postgres"):
        return f"postgresql://{USER}:{PASSWORD}@{LOOPBACK}:{self.port}/{database}"
