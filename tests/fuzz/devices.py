"""Mutants of a UPnP device's XML and of a Modbus unit's answers. No socket is opened."""

import json
import math
from contextlib import closing
from functools import partial

import httpx

from tests.fuzz.mutation import Tokens, damaged
from tests.fuzz.outcomes import RAN, REFUSED
from tidegate.connectors.modbus.blocks import blocks_of
from tidegate.connectors.modbus.registers import Register
from tidegate.connectors.services.calls import CallError
from tidegate.connectors.upnp.control import ControlPoint
from tidegate.connectors.upnp.settings import Kind
from tidegate.connectors.upnp.ssdp import Notice

_TYPE = "urn:example-org:service:Thermometer:1"
PAGES = {
    "/device": f"""<?xml version="1.0"?><root xmlns="urn:schemas-upnp-org:device-1-0"><device>
        <UDN>uuid:1</UDN><friendlyName>Küche</friendlyName><serviceList><service>
        <serviceType>{_TYPE}</serviceType><serviceId>t</serviceId><SCPDURL>/service</SCPDURL>
        <controlURL>/control</controlURL></service></serviceList></device></root>""",
    "/service": """<scpd xmlns="urn:schemas-upnp-org:service-1-0"><actionList><action>
        <name>Get</name><argumentList><argument><name>Value</name><direction>out</direction>
        <relatedStateVariable>V</relatedStateVariable></argument></argumentList></action>
        </actionList><serviceStateTable><stateVariable sendEvents="no"><name>V</name>
        <dataType>r8</dataType></stateVariable></serviceStateTable></scpd>""",
    "/control": f"""<s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/"><s:Body>
        <u:GetResponse xmlns:u="{_TYPE}"><Value>21.5</Value></u:GetResponse></s:Body>
        </s:Envelope>""",
}


def upnp(chance):
    path, text = chance.choice(list(PAGES.items()))
    inner = chance.choice([at for at, each in enumerate(text) if each == ">"]) + 1
    nested = text[:inner] + "<a>" * 50_000 + "</a>" * 50_000 + text[inner:]
    mutants = [Tokens([text]).mutant(text, chance).encode(), damaged(text.encode(), chance)]
    return partial(
        _ask, path, nested.encode() if chance.random() < 0.03 else chance.choice(mutants)
    )


def asked(path, content):
    """Return a device's description and its reply, where one of its pages is this."""

    def answer(request):
        own = content if request.url.path == path else PAGES.get(request.url.path, "").encode()
        return httpx.Response(200, content=iter([own]))

    notice = Notice("uuid:1", _TYPE, "127.0.0.1", "http://127.0.0.1/device", 1800, "")
    with closing(ControlPoint(Kind(_TYPE))) as control:
        control._client.close()
        control._client = httpx.Client(transport=httpx.MockTransport(answer), timeout=None)
        return control.describe(notice, math.inf), control.call(notice, "Get", {}, math.inf)


def _ask(path, content):
    try:
        json.dumps(asked(path, content))
    except CallError:
        return REFUSED
    return RAN


def modbus(chance):
    """Whatever the bytes of an answer are, its row is JSON."""
    registers = {"name": Register(address=40, type="string", length=3)}
    for address in range(0, 20, 4):
        registers[f"r{address}"] = Register(
            address=address,
            type=chance.choice(["int16", "uint32", "int64", "float32", "float64"]),
            scale=chance.choice([1, 0.1, -3, 1e308, 1e-320]),
            word_order=chance.choice(["big", "little"]),
        )
    blocks = blocks_of(registers, max_gap=50, max_read=120)
    answers = [damaged(b"\x7f\xf0" * 60, chance).ljust(256) for _ in blocks]
    answers = chance.choice([answers, [chance.randbytes(256) for _ in blocks]])
    return partial(_rows, blocks, answers)


def _rows(blocks, answers):
    for block, answer in zip(blocks, answers, strict=True):
        json.loads(f'{{"id": 1{block.members(answer[: block.size])}}}')
    return RAN
