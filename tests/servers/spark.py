"""A standalone Spark cluster: a master, and workers of one core each, each a process."""

import json
import os
import signal
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path
from urllib.request import urlopen

import pyspark

from tests.servers.process import LOOPBACK, Server, free_port, program, until

HOME = Path(pyspark.__file__).parent
QUICK_START = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:ReservedCodeCacheSize=240m"
"""On jobs as short as a test's, Java spends more on compiling than that saves."""


class _Daemon(Server):
    def __init__(self, folder, kind, *arguments):
        folder.mkdir(exist_ok=True)
        super().__init__(folder)
        self.web_port, self._kind, self._arguments = free_port(), kind, arguments

    def start(self):
        program("java")
        environment = os.environ | {
            "SPARK_HOME": str(HOME),
            "SPARK_LOCAL_IP": LOOPBACK,
            "SPARK_DAEMON_JAVA_OPTS": f"{QUICK_START} -Dspark.master.rest.enabled=false",
            "SPARK_LOCAL_DIRS": str(self.folder),
            "PYSPARK_PYTHON": sys.executable,
        }
        ports = "--port", str(self.port), "--webui-port", str(self.web_port)
        kind = f"org.apache.spark.deploy.{self._kind.lower()}.{self._kind}"
        command = [HOME / "bin" / "spark-class", kind, "--host", LOOPBACK, *ports, *self._arguments]
        self.launch(command, env=environment, start_new_session=True)

    def stop(self):
        super().stop()
        with suppress(ProcessLookupError):
            if self.process:
                os.killpg(self.process.pid, signal.SIGKILL)


class SparkStandalone:
    def __init__(self, folder, workers=2):
        self._master = _Daemon(folder / "master", "Master")
        self.url = f"spark://{LOOPBACK}:{self._master.port}"
        self.workers = [
            _Daemon(place, "Worker", "--cores", "1", "--memory", "3g", "-d", place, self.url)
            for place in (folder / f"worker{number}" for number in range(workers))
        ]

    def __enter__(self):
        with ExitStack() as started:
            for daemon in (self._master, *self.workers):
                started.enter_context(daemon)
            until(lambda: self.status().get("aliveworkers") == len(self.workers), 180)
            self._started = started.pop_all()
        return self

    def __exit__(self, *_):
        self._started.close()

    def status(self):
        with suppress(OSError), urlopen(f"http://{LOOPBACK}:{self._master.web_port}/json/") as page:
            return json.load(page)
        return {}

    def executors(self):
        """Return the process ids of the executors that its workers have started."""
        parents = ",".join(str(each.process.pid) for each in self.workers)
        return list(map(int, subprocess.getoutput(f"pgrep -P {parents}").split()))
