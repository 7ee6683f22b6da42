"""Mutants of what a broker or a device sends, given to the code that reads it."""

import gzip
import json
import struct
from functools import partial

import mqtt5

from tests.fuzz.mutation import Tokens, damaged
from tests.fuzz.outcomes import RAN, REFUSED
from tidegate.connectors.live import Resume
from tidegate.connectors.mqtt.version5 import Version5
from tidegate.connectors.mqtt.version311 import Version311
from tidegate.connectors.sparkplug.host import Host
from tidegate.connectors.sparkplug.rows import MappedRows, RosterRows, Rows
from tidegate.connectors.sparkplug.schema import Payload
from tidegate.connectors.upnp import ssdp as discovery
from tidegate.formats.payload_batches import UNREADABLE

_OF_VERSION_311 = [
    b"\x20\x02\x01\x00",
    b"\x90\x03\x00\x01\x01",
    b"\x32\x0b\x00\x03a/b\x00\x0721.5",
    b"\x31\x07\x00\x03a/bon",
    b"\x40\x02\x00\x01",
    b"\xb0\x02\x00\x02",
    b"\xd0\x00",
]
_OF_VERSION_5 = [
    b"\x20\x06\x01\x00\x03\x21\x00\x14",
    b"\x90\x04\x00\x01\x00\x01",
    b"\x32\x11\x00\x03a/b\x00\x07\x05\x02\x00\x00\x00\x0921.5",
    b"\x40\x04\x00\x01\x95\x00",
    b"\xd0\x00",
    b"\xe0\x02\x8b\x00",
]


def mqtt(chance):
    """What is not MQTT raises ValueError, on which the connection is made afresh."""
    codec, packets = chance.choice([(Version5, _OF_VERSION_5), (Version311, _OF_VERSION_311)])
    data = damaged(b"".join([packets[0], *chance.choices(packets, k=4)]), chance)
    return partial(_read_mqtt, codec, data, chance.choice([1, 3, 1000]))


def _read_mqtt(kind, data, size):
    codec = kind()
    codec.write([mqtt5.ConnectPacket("fuzz")])
    try:
        for start in range(0, len(data), size):
            codec.read(data[start : start + size])
    except ValueError:
        return REFUSED
    return RAN


def _sparkplug_payload(seq, chance):
    table = {"columns": ["a"], "types": [13], "rows": [{"cells": [{"long": 5}]}]}
    values = [
        (3, {"int": 7, "properties": {"keys": ["Quality"], "values": [{"int": 192}]}}),
        (9, {"float": 1.5}),
        (10, {"double": chance.choice([2.5, float("nan"), float("inf")])}),
        (12, {"text": "on"}),
        (13, {"long": 1_709_287_200_000}),
        (16, {"dataset": table}),
        (19, {"template": {"metrics": [{"name": "inner", "datatype": 11, "bool": True}]}}),
        *((type_, {"bytes": struct.pack("<2I", 3, 255)}) for type_ in (17, 22, 30, 32, 33, 34)),
    ]
    metrics = [{"name": "bdSeq", "datatype": 8, "long": 1}]
    for alias, (type_, value) in chance.sample(list(enumerate(values)), 3):
        type_ = type_ if chance.random() < 0.9 else chance.randrange(36)
        metrics.append({"name": f"m{alias}", "alias": alias, "datatype": type_, **value})
    return Payload(timestamp=1_709_287_200_000, seq=seq, metrics=metrics).SerializeToString()


def sparkplug(chance):
    kinds = ["NBIRTH/n", "DBIRTH/n/d", "DDATA/n/d", "NDATA/n", "DDEATH/n/d", "NDEATH/n"]
    payloads = [_sparkplug_payload(seq, chance) for seq in range(len(kinds))]
    odd = chance.randrange(len(kinds))
    if chance.random() < 0.1:
        body = gzip.compress(payloads[odd], mtime=0)
        payloads[odd] = Payload(uuid="SPBV1.0_COMPRESSED", body=body).SerializeToString()
    payloads[odd] = damaged(payloads[odd], chance)
    rows = chance.choice([Rows(), Rows(), MappedRows({"a": "m0", "b": "m5"}), RosterRows()])
    return partial(_read_sparkplug, rows, list(zip(kinds, payloads, strict=True)))


def _read_sparkplug(rows, messages):
    host = Host(rows, Resume({}, []))
    told = [host.take(f"spBv1.0/g/{kind}", data).payload for kind, data in messages]
    readable = [json.loads(each) for each in told if not each.startswith(UNREADABLE)]
    return RAN if len(readable) == len(told) else REFUSED


_NOTIFY = (
    "NOTIFY * HTTP/1.1\r\nHOST: 239.255.255.250:1900\r\nCACHE-CONTROL: max-age=1800\r\n"
    "LOCATION: http://127.0.0.1:8200/root.xml\r\nNT: upnp:rootdevice\r\nNTS: ssdp:alive\r\n"
    "USN: uuid:4d69-6e::upnp:rootdevice\r\nBOOTID.UPNP.ORG: 1\r\n\r\n"
)


def ssdp(chance):
    text = Tokens([_NOTIFY]).mutant(_NOTIFY, chance) + "\r\n\r\n"
    return partial(_read_ssdp, chance.choice([text.encode(), damaged(_NOTIFY.encode(), chance)]))


def _read_ssdp(packet):
    return RAN if discovery._notice(packet, ("127.0.0.1", 1900)) else REFUSED
