"""What the connectors that hold a plain socket share."""

import ipaddress
import resource
import socket
from contextlib import suppress

from tidegate.connectors.failures import DeniedError

_KEEP_ALIVE = (("TCP_KEEPIDLE", 30), ("TCP_KEEPINTVL", 10), ("TCP_KEEPCNT", 3))
_FILES_WANTED = 65_536


def allow_many_sockets() -> None:
    """With the usual 1,024 open files, connections would leave none for the journal."""
    allowed, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _FILES_WANTED if most == resource.RLIM_INFINITY else min(most, _FILES_WANTED)
    if 0 <= allowed < wanted:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, most))


def listen(host: str, port: int) -> socket.socket:
    allow_many_sockets()
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=1024)
    except OSError as error:
        reason = (error.strerror or str(error)).partition(" (while")[0].lower()
        hint = "choose a free port, on an address of this machine"
        raise DeniedError(f"cannot listen on {host}:{port}: {reason}", hint) from None
    keep_alive(listener)  # Its connections inherit that. Dead ones would use up their limit.
    # An answer's body would wait 40 ms for the receipt of its head. asyncio sets this only on
    # sockets that it has opened itself.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def keep_alive(connection: socket.socket) -> None:
    """Have the system notice within a minute that the other side has lost its power."""
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for option, value in _KEEP_ALIVE:
        if hasattr(socket, option):
            connection.setsockopt(socket.IPPROTO_TCP, getattr(socket, option), value)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
