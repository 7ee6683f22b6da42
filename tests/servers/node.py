"""A Node program that answers each line of JSON with one."""

import json
import os
import subprocess
import threading
from pathlib import Path

from tests.servers.process import absent, program

_MODULES = Path(__file__).parents[2] / ".tools" / "node" / "node_modules"


class NodeProgram:
    def __init__(self, folder, script):
        self.folder, self._lock = folder, threading.Lock()
        if not _MODULES.exists():
            absent("node-opcua")
        with (folder / "server.log").open("ab") as log:
            self.process = subprocess.Popen(
                [program("node"), Path(__file__).parent / "js" / script],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                cwd=folder,
                text=True,
                env=os.environ | {"NODE_PATH": str(_MODULES), "XDG_CONFIG_HOME": str(folder)},
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with self.process:
            self.process.kill()

    def ask(self, verb, *arguments):
        with self._lock:
            print(json.dumps([verb, *arguments]), file=self.process.stdin, flush=True)
            answer = self.process.stdout.readline()
        assert answer, (self.folder / "server.log").read_text()
        return json.loads(answer)
