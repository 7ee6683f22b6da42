"""Puts each Sparkplug message into JSON, with its metrics named, so that it stands by itself.

The journal's cursors keep the births, and its last messages each node's count.
"""

import time
from itertools import groupby

import mqtt5

from tidegate.connectors.live import Resume, Site
from tidegate.connectors.messages import Messages
from tidegate.connectors.mqtt.source import MqttSource
from tidegate.connectors.sparkplug.host import Host, Told
from tidegate.connectors.sparkplug.metrics import BOOLEAN
from tidegate.connectors.sparkplug.rows import rows_for
from tidegate.connectors.sparkplug.schema import Payload
from tidegate.connectors.sparkplug.settings import NAMESPACE, SparkplugInput


class SparkplugSource(MqttSource):
    _keeps_payloads = False

    def __init__(self, settings: SparkplugInput, site: Site) -> None:
        super().__init__(settings, site)
        self._rows, self._may_ask = rows_for(settings), settings.rebirth

    def _restore(self, resume: Resume) -> None:
        super()._restore(resume)
        self._host = Host(self._rows, resume)

    def _announce(self) -> None:
        if not self._announced:
            self._host.was_away()
        super()._announce()

    def _subscribed(self, answer: mqtt5.SubAckPacket) -> None:
        super()._subscribed(answer)
        self._ask_for_births()

    def _batches(self, arrived: list[mqtt5.PublishPacket]) -> list[Messages]:
        """A birth is stored before its rows and a death after them, so a crash misleads no one."""
        kinds, births, deaths = [], dict[str, str](), dict[str, str]()
        for packet in arrived:
            duplicate = self._resends.are_expected and self._resends.recognises(packet)
            is_news = not (duplicate or packet.retain) and self._fits(packet.topic)
            told = self._host.take(packet.topic, packet.payload) if is_news else Told()
            for member, cursor in told.cursors.items():
                deaths.pop(member, None)
                (births if cursor else deaths)[member] = cursor
            kinds.append(((packet.retain, duplicate, not told.has_rows), packet, told.payload))
        self._ask_for_births()
        batches = []
        for (retained, duplicate, stray), run in groupby(kinds, lambda each: each[0]):
            _, packets, payloads = zip(*run, strict=True)
            batches.append(self._batch(packets, retained, duplicate, stray, payloads))
        return [*_kept(births), *batches, *_kept(deaths)]

    def _ask_for_births(self) -> None:
        nodes = self._host.to_ask()
        if not (nodes and self._may_ask and self._wire):
            return
        now = time.time_ns() // 10**6
        metric = {
            "name": "Node Control/Rebirth",
            "timestamp": now,
            "datatype": BOOLEAN,
            "bool": True,
        }
        request = Payload(timestamp=now, metrics=[metric]).SerializeToString()
        topics = (f"{NAMESPACE}/{node.replace('/', '/NCMD/')}" for node in nodes)
        self._wire.send([mqtt5.PublishPacket(topic, request) for topic in topics])


def _kept(cursors: dict[str, str]) -> list[Messages]:
    return [Messages((), partition=member, cursor=cursor) for member, cursor in cursors.items()]
