"""The parts of a broker's URL. `#` and `?` are ordinary characters, since topics hold them."""

import re
from dataclasses import field
from urllib.parse import unquote

from tidegate.frozen import frozen

_URL = re.compile(
    r"(?P<scheme>[^:/]+)://(?:(?P<username>[^:/]*)(?::(?P<password>[^/]*))?@)?"
    r"(?P<hosts>[^/]*)(?:/(?P<path>.*))?",
    re.DOTALL,
)
_HOST = re.compile(r"(?:\[(?P<six>[0-9a-fA-F:.]+)\]|(?P<name>[\w.-]+))(?::(?P<port>\d{1,5}))?")
_PORTS = {
    "mqtt": 1883,
    "mqtts": 8883,
    "amqp": 5672,
    "amqps": 5671,
    "influxdb": 8086,
    "influxdbs": 8086,
    "kafka": 9092,
    "modbus": 502,
    "opc.tcp": 4840,
    "sparkplug": 1883,
    "sparkplugs": 8883,
    "xmpp": 5222,
    "xmpps": 5222,
}


@frozen
class Address:
    scheme: str
    hosts: tuple[tuple[str, int], ...]
    path: str
    """Without its first slash."""
    username: str | None = None
    password: str | None = field(default=None, repr=False)

    @classmethod
    def parse(cls, url: str, *, several_hosts: bool = False) -> "Address":
        """Raises ValueError, with a text that quotes nothing of the URL."""
        parts = _URL.fullmatch(url)
        if parts is None:
            raise ValueError("write it as SCHEME://HOST:PORT/PATH")
        scheme = parts["scheme"].lower()
        hosts = parts["hosts"].split(",") if several_hosts else [parts["hosts"]]
        username, password = (
            parts[name] and unquote(parts[name]) for name in ("username", "password")
        )
        places = tuple(_host(each, scheme) for each in hosts)
        return cls(scheme, places, parts["path"] or "", username, password)

    @property
    def host(self) -> str:
        return self.hosts[0][0]

    @property
    def port(self) -> int:
        return self.hosts[0][1]

    @property
    def place(self) -> str:
        return ",".join(f"[{h}]:{port}" if ":" in h else f"{h}:{port}" for h, port in self.hosts)


def without_password(url: str) -> str:
    return re.sub(r"(://[^:/]*):[^/]*@", r"\1:***@", url, count=1)


def _host(text: str, scheme: str) -> tuple[str, int]:
    parts = _HOST.fullmatch(text)
    if parts is None:
        raise ValueError(
            f"it needs a host, as in {scheme}://localhost/...; "
            "a password that holds `/` goes in the setting `password`"
        )
    port = int(parts["port"] or _PORTS.get(scheme, 0))
    if not 0 < port < 2**16:
        raise ValueError("it needs a port from 1 to 65535")
    return parts["six"] or parts["name"], port
