"""What the inputs that others connect to share."""

import ipaddress
import socket

from tidegate.connectors.failures import DeniedError


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=1024)
    except OSError as error:
        reason = (error.strerror or str(error)).partition(" (while")[0].lower()
        hint = "choose a free port, on an address of this machine"
        raise DeniedError(f"cannot listen on {host}:{port}: {reason}", hint) from None


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
