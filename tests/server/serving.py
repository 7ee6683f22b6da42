"""`tidegate serve` in a process of its own."""

import json
import os
import re
import signal
import subprocess
import tempfile
from pathlib import Path

import httpx

from tests.commands import COMMAND
from tests.servers.process import until

TOKEN = "the-owners-token-0123456789"

PLANT = {
    "plant.tide": """\
stream Temperature { ts : Timestamp  machine : String  value : Float }

action Start { speed : Integer }
action Stop { }
component Fan { action Start  action Stop }

// Too hot for the bearings.
alarm Overheat {
  from Temperature as t
  per t.machine
  when t.value > 90
  execute Fan[id = t.machine].Start(2)
  on clear execute Fan[id = t.machine].Stop()
}
""",
    "plant.sql": "CREATE STREAM fahrenheit AS\n"
    "SELECT ts, machine, value * 1.8 + 32 AS degrees FROM Temperature\n",
    "tidegate.toml": '# Where commands go.\n[actions.Fan]\nurl = "fans.jsonl"\n',
}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text if isinstance(text, str) else json.dumps(text))
    return folder


def codes(response):
    return response.status_code, [each["code"] for each in response.json()["diagnostics"]]


class Served:
    def __init__(self, folder, *flags, env=None, token=TOKEN):
        self.folder, self.token = Path(folder), token
        self._command = [*COMMAND, "serve", str(folder), "--port", "0", *flags]
        self._env = os.environ | {"TIDEGATE_TOKEN": token or ""} | (env or {})

    def __enter__(self):
        self._log = tempfile.TemporaryFile("a+")
        self.process = subprocess.Popen(
            self._command, env=self._env, stdin=subprocess.DEVNULL, stderr=self._log
        )
        try:
            found = until(self._announcement)
        except BaseException:
            self.stop(signal.SIGKILL)
            self._log.close()
            raise
        self.url, self.token = found[1], self.token or found[2]
        self.client = self.client_with(self.token)
        return self

    def __exit__(self, kind, *_):
        self.client.close()
        self.stop()
        log = self.log
        self._log.close()
        assert kind or "Traceback" not in log, log

    @property
    def log(self):
        return os.pread(self._log.fileno(), 1 << 24, 0).decode()

    def client_with(self, token):
        headers = {"authorization": f"Bearer {token}"} if token else {}
        return httpx.Client(base_url=self.url, headers=headers, timeout=120, trust_env=False)

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        try:
            self.process.wait(60)
        finally:
            self.process.kill()

    def call(self, method, path, body=None, **query):
        response = self.client.request(method, f"/api/{path}", json=body, params=query or None)
        assert response.is_success, response.text
        return response.json() if response.content else None

    def get(self, path, **query):
        return self.call("GET", path, **query)

    def post(self, path, /, **body):
        return self.call("POST", path, body)

    def refusal(self, path, method="POST", /, **body):
        return codes(self.client.request(method, f"/api/{path}", json=body or None))

    def ingest(self, stream, *rows, **query):
        return self.call("POST", f"ingest/{stream}", list(rows), **query)

    def rows(self, stream, count=0):
        """Return a stream's latest rows, once it has given so many."""
        until(lambda: self.get(f"streams/{stream}/rows")["cursor"] >= count)
        return self.get(f"streams/{stream}/rows")["rows"]

    def save(self, path, text):
        found = self.client.get(f"/api/files/{path}")
        version = found.json()["version"] if found.is_success else None
        return self.call("PUT", f"files/{path}", {"text": text, "version": version})

    def written(self, name):
        path = self.folder / name
        return list(map(json.loads, path.read_text().splitlines())) if path.exists() else []

    def _announcement(self):
        log = self.log
        assert self.process.poll() is None, log
        return re.search(r"The workbench is at (http://[^/]+)/(?:\?token=([\w-]+))?.*\n", log)
