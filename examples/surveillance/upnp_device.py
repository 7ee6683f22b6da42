"""A simulated UPnP device, which speaks SSDP and SOAP on the loopback and nowhere else."""

import base64
import inspect
import re
import select
import socket
import threading
import time
import uuid
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from xml.etree import ElementTree
from xml.sax.saxutils import escape

LOOPBACK, GROUP = "127.0.0.1", "239.255.255.250"
_IP_MULTICAST_ALL = 49
_TYPES = {str: "string", float: "r8", int: "i4", bool: "boolean", bytes: "bin.base64"}


def action(**outputs):
    """Mark a method as an action. It returns its outputs, whose types are given here, in order."""

    def mark(method):
        parameters = list(inspect.signature(method).parameters.values())[1:]
        method.inputs, method.outputs = {p.name: p.annotation for p in parameters}, outputs
        return method

    return mark


class UpnpDevice:
    """A subclass's name is its type. `details` are added to its description."""

    def __init__(self, name, ssdp_port=1900, max_age=30, address=LOOPBACK, **details):
        self.name, self.max_age, self.details = name, max_age, details
        self.udn = f"uuid:{uuid.uuid5(uuid.NAMESPACE_DNS, name)}"
        self.device_type = f"urn:example-org:device:{type(self).__name__}:1"
        self.service_type = f"urn:example-org:service:{type(self).__name__}:1"
        self.actions = dict(inspect.getmembers(self, lambda member: hasattr(member, "outputs")))
        self._address, self._group, self._on = address, (GROUP, ssdp_port), threading.Event()

    def __enter__(self):
        self.switch_on()
        return self

    def __exit__(self, *_):
        self.switch_off()

    def switch_on(self):
        self._web = ThreadingHTTPServer((self._address, 0), _Handler)
        self._web.device = self
        self.location = f"http://{self._address}:{self._web.server_port}/device.xml"
        self._ear, self._mouth = (socket.socket(type=socket.SOCK_DGRAM) for _ in range(2))
        own = socket.inet_aton(LOOPBACK)
        self._ear.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._ear.setsockopt(socket.IPPROTO_IP, _IP_MULTICAST_ALL, 0)
        self._ear.setsockopt(
            socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP, socket.inet_aton(GROUP) + own
        )
        self._ear.bind(self._group)
        self._mouth.setsockopt(socket.IPPROTO_IP, socket.IP_MULTICAST_IF, own)
        self._mouth.bind((self._address, 0))
        self._on.set()
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def switch_off(self, goodbye=True):
        """Without a goodbye it is as if the plug were pulled."""
        if self._on.is_set():
            self._on.clear()
            self._thread.join()
            if goodbye:
                self.announce("ssdp:byebye")
            for each in (self._web.socket, self._ear, self._mouth):
                each.close()

    def announce(self, news="ssdp:alive"):
        for kind in self._kinds():
            start = f"NOTIFY * HTTP/1.1\r\nHOST: {GROUP}:{self._group[1]}\r\nNTS: {news}\r\nNT"
            self._say(start, kind, self._group)

    def description(self):
        service = _elements(
            serviceType=self.service_type,
            serviceId="urn:example-org:serviceId:main",
            SCPDURL="/service.xml",
            controlURL="/control",
            eventSubURL="",
        )
        own = _elements(deviceType=self.device_type, friendlyName=self.name, UDN=self.udn)
        own += _elements(**self.details)
        return (
            f'<root xmlns="urn:schemas-upnp-org:device-1-0"><device>{own}'
            f"<serviceList><service>{service}</service></serviceList></device></root>"
        )

    def service_description(self):
        actions = ""
        for name, method in self.actions.items():
            arguments = "".join(
                f"<argument>{_elements(name=n, direction=way, relatedStateVariable=t.__name__)}"
                "</argument>"
                for way, typed in (("in", method.inputs), ("out", method.outputs))
                for n, t in typed.items()
            )
            actions += (
                f"<action><name>{name}</name><argumentList>{arguments}</argumentList></action>"
            )
        variables = "".join(
            f"<stateVariable>{_elements(name=t.__name__, dataType=upnp)}</stateVariable>"
            for t, upnp in _TYPES.items()
        )
        return (
            f'<scpd xmlns="urn:schemas-upnp-org:service-1-0"><actionList>{actions}</actionList>'
            f"<serviceStateTable>{variables}</serviceStateTable></scpd>"
        )

    def get(self, path):
        """Return the status, the body and any more headers."""
        return 200, self.description() if path == "/device.xml" else self.service_description(), {}

    def post(self, envelope):
        call = ElementTree.fromstring(envelope).find("{*}Body")[0]
        name = call.tag.rpartition("}")[2]
        method = self.actions[name]
        try:
            values = method(**{x.tag: _read(x.text or "", method.inputs[x.tag]) for x in call})
        except ValueError as error:
            detail = _elements(errorCode=600, errorDescription=error)
            detail = f'<UPnPError xmlns="urn:schemas-upnp-org:control-1-0">{detail}</UPnPError>'
            return 500, _envelope(f"<s:Fault><detail>{detail}</detail></s:Fault>"), {}
        outputs = _elements(**dict(zip(method.outputs, map(_written, values), strict=True)))
        reply = f'<u:{name}Response xmlns:u="{self.service_type}">{outputs}</u:{name}Response>'
        return 200, _envelope(reply), {}

    def _kinds(self):
        return "upnp:rootdevice", self.udn, self.device_type, self.service_type

    def _serve(self):
        renewal = 0
        while self._on.is_set():
            if time.monotonic() > renewal:
                self.announce()
                renewal = time.monotonic() + self.max_age / 3
            ready = select.select([self._ear, self._web], [], [], 0.05)[0]
            if self._web in ready:
                self._web.handle_request()
            if self._ear in ready:
                self._answer(*self._ear.recvfrom(4096))

    def _answer(self, packet, sender):
        if wanted := re.match(rb"M-SEARCH.*\nST: *(\S+)", packet, re.DOTALL):
            for kind in self._kinds():
                if wanted[1].decode() in (kind, "ssdp:all"):
                    self._say("HTTP/1.1 200 OK\r\nEXT:\r\nST", kind, sender)

    def _say(self, start, kind, to):
        name = kind if kind == self.udn else f"{self.udn}::{kind}"
        rest = f"USN: {name}\r\nLOCATION: {self.location}\r\nCACHE-CONTROL: max-age={self.max_age}"
        self._mouth.sendto(f"{start}: {kind}\r\n{rest}\r\n\r\n".encode(), to)


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self._reply(*self.server.device.get(self.path))

    def do_POST(self):
        self._reply(*self.server.device.post(self.rfile.read(int(self.headers["Content-Length"]))))

    def _reply(self, status, text, headers):
        self.send_response(status)
        for name, value in {"Content-Type": 'text/xml; charset="utf-8"', **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        with suppress(ConnectionError):
            self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


def _elements(**values):
    return "".join(f"<{name}>{escape(str(value))}</{name}>" for name, value in values.items())


def _envelope(body):
    space = "http://schemas.xmlsoap.org/soap/envelope/"
    return f'<s:Envelope xmlns:s="{space}"><s:Body>{body}</s:Body></s:Envelope>'


def _read(text, type_):
    return {bool: lambda t: t == "1", bytes: base64.b64decode}.get(type_, type_)(text)


def _written(value):
    if isinstance(value, bytes):
        return base64.encodebytes(value).decode()
    return int(value) if isinstance(value, bool) else value
