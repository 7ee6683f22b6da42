"""InfluxDB 1.x. Both of its ports are on the loopback, and it reports to no one."""

import httpx

from tests.servers.process import LOOPBACK, Server, free_port, program

USER, PASSWORD = "tidegate", "influx-secret"
_CONFIGURATION = """
reporting-enabled = false
bind-address = "{host}:{backup_port}"
[meta]
dir = "meta"
[data]
dir = "data"
wal-dir = "wal"
query-log-enabled = false
[monitor]
store-enabled = false
[subscriber]
enabled = false
[continuous_queries]
enabled = false
[http]
bind-address = "{host}:{port}"
auth-enabled = true
log-enabled = false
pprof-enabled = false
"""


class InfluxDb(Server):
    def start(self):
        is_first = self.process is None
        text = _CONFIGURATION.format(host=LOOPBACK, port=self.port, backup_port=free_port())
        (self.folder / "influxdb.conf").write_text(text)
        self.launch([program("influxd"), "run", "-config", "influxdb.conf"])
        if is_first:
            self.query(f"CREATE USER {USER} WITH PASSWORD '{PASSWORD}' WITH ALL PRIVILEGES")

    def url(self, database, port=None):
        return f"influxdb://{USER}:{PASSWORD}@{LOOPBACK}:{port or self.port}/{database}"

    def query(self, statement, database=""):
        """Return the rows. Their times are in nanoseconds."""
        asked = {"q": statement, "db": database, "epoch": "ns"}
        (result,) = self.post("/query", params=asked).raise_for_status().json()["results"]
        return [
            dict(zip(series["columns"], values, strict=True))
            for series in result.get("series", ())
            for values in series["values"]
        ]

    def post(self, path, **request):
        url, auth = f"http://{LOOPBACK}:{self.port}{path}", (USER, PASSWORD)
        return httpx.post(url, auth=auth, trust_env=False, verify=False, timeout=30, **request)
