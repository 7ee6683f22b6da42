"""node-opcua. A variable is made when it is first set, with the id `ns=1;s=PATH`."""

import hashlib

from tests.servers.node import NodeProgram
from tests.servers.process import LOOPBACK, free_port

LOGIN = {"username": "operator", "password": "open sesame"}
_TYPES = {bool: "Boolean", int: "Int32", float: "Double", str: "String"}


class OpcUaServer(NodeProgram):
    def __init__(self, folder, **options):
        """`options` are those of its `OPCUAServer`."""
        super().__init__(folder, "opcua.js")
        self.port, self._options = free_port(), options
        self.url = f"opc.tcp://{LOOPBACK}:{self.port}"
        self.settings = {"url": self.url, "security": "none"}

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def start(self, **options):
        certificate = bytes.fromhex(self.ask("start", self.port, self._options | options))
        self.fingerprint = hashlib.sha256(certificate).hexdigest()

    def stop(self):
        """It forgets its sessions, and keeps its variables."""
        self.ask("stop")

    def set(self, values, *, type=None, status="Good", time=None, read_only=False):
        """`values` are by path, or pairs. `time` is the source's, in seconds."""
        pairs = values.items() if isinstance(values, dict) else values
        state = {"status": status, "time": time and time * 1000, "readOnly": read_only}
        typed = ((path, value, type or _TYPES[value.__class__]) for path, value in pairs)
        self.ask("set", [(path, {"value": v, "type": t, **state}) for path, v, t in typed])

    def method(self, path, status="Good", **inputs):
        """`inputs` are the types of its arguments. With no `status`, it never answers."""
        self.ask("method", path, {"inputs": inputs, "status": status})

    def written(self, folder):
        """Return the path, the value and the type of each write to a node in it."""
        return [tuple(each) for each in self.ask("written") if each[0].startswith(folder)]

    def calls(self, folder):
        return [tuple(each) for each in self.ask("calls") if each[0].startswith(folder)]
