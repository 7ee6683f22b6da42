"""SSDP on one network: searches, their answers, and what devices announce unasked."""

import re
import selectors
import socket
import sys
import time
from contextlib import ExitStack

import httpx
from aiohttp.http_exceptions import HttpProcessingError
from async_upnp_client.ssdp import (
    SSDP_IP_V4,
    build_ssdp_search_packet,
    decode_ssdp_packet,
    get_ssdp_socket,
    is_valid_ssdp_packet,
)

from tidegate.connectors.upnp.settings import Network
from tidegate.frozen import frozen

ANSWER_TIME = 1
"""How many seconds devices are told to spread their answers over."""
UDN = re.compile(r"uuid:[!-~]{1,200}", re.IGNORECASE)
_LARGEST_PACKET = 8192
_USUAL_AGE = 1800
_IP_MULTICAST_ALL = 49


@frozen
class Notice:
    udn: str
    type: str
    host: str
    """The address that sent it."""
    location: str | None
    """Where its description is, which is on that host. None says that the device is leaving."""
    max_age: int
    boot: str
    """It changes when the device starts again, or changes its description."""


def is_on(url: str, host: str) -> bool:
    try:
        parts = httpx.URL(url)
    except (httpx.InvalidURL, UnicodeError):
        return False
    is_plain = parts.scheme == "http" and not parts.userinfo and (parts.port or 80) < 2**16
    return is_plain and parts.raw_host == host.encode()


class Ssdp:
    def __init__(self, network: Network, *, listening: bool) -> None:
        """Without `listening` it hears only the answers to its searches."""
        self._group = (SSDP_IP_V4, network.port)
        with ExitStack() as stack:
            self._selector = stack.enter_context(selectors.DefaultSelector())
            self._searcher = self._open(network, (network.address, 0), stack)
            if listening:
                self._open(network, self._group, stack)
            self._opened = stack.pop_all()
        self.read_through = time.monotonic()
        """Every packet that came before this has been received."""

    def search(self, target: str) -> None:
        packet = build_ssdp_search_packet(self._group, ANSWER_TIME, target)
        self._searcher.sendto(packet, self._group)

    def receive(self, timeout: float) -> list[Notice]:
        now = time.monotonic()
        if not (waiting := self._selector.select(0)):
            self.read_through = now
        ready = (key.data for key, _ in waiting or self._selector.select(timeout))
        return [notice for each in ready if (notice := _notice(*each.recvfrom(_LARGEST_PACKET)))]

    def close(self) -> None:
        self._opened.close()

    def _open(self, network: Network, place: tuple[str, int], stack: ExitStack) -> socket.socket:
        with socket.socket(type=socket.SOCK_DGRAM) as probe:
            probe.bind((network.address, 0))  # The library leaks its socket on a foreign address.
        opened = stack.enter_context(get_ssdp_socket((network.address, 0), self._group)[0])
        if sys.platform == "linux":
            # Otherwise it hears the group on every network that any program has joined it on.
            opened.setsockopt(socket.IPPROTO_IP, _IP_MULTICAST_ALL, 0)
        if place != self._group:
            # With these, two searchers can be given one port, and get each other's answers.
            for sharing in (socket.SO_REUSEADDR, socket.SO_REUSEPORT):
                opened.setsockopt(socket.SOL_SOCKET, sharing, 0)
        opened.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 20)
        opened.bind(place)
        self._selector.register(opened, selectors.EVENT_READ, opened)
        return opened


def _notice(packet: bytes, sender: tuple[str, int]) -> Notice | None:
    if not is_valid_ssdp_packet(packet):
        return None
    try:
        headers = decode_ssdp_packet(packet, None, sender)[1]
    except (HttpProcessingError, ValueError):
        return None
    udn, location = headers.get("_udn", ""), headers.get("location", "")
    is_leaving = headers.get("nts") == "ssdp:byebye"
    if not (UDN.fullmatch(udn) and (is_leaving or is_on(location, sender[0]))):
        return None
    age = re.search(r"max-age\s*=\s*(\d{1,9})", headers.get("cache-control", ""), re.IGNORECASE)
    return Notice(
        udn,
        headers.get("nt") or headers.get("st", ""),
        sender[0],
        None if is_leaving else location,
        int(age[1]) if age else _USUAL_AGE,
        f"{headers.get('bootid.upnp.org')}/{headers.get('configid.upnp.org')}",
    )
