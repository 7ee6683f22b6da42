"""Discovery on MQTT: a service keeps a retained message on its topic, and its will clears it."""

import json
import time
from contextlib import closing

import mqtt5

from tidegate.connectors.live import Resume, Site
from tidegate.connectors.mqtt.dialling import Dialler
from tidegate.connectors.mqtt.packets import passing_client_id, require_subscription
from tidegate.connectors.mqtt.settings import MqttInput
from tidegate.connectors.receiving import ReconnectingSource
from tidegate.connectors.services.roster import Roster

_FAREWELLS = ("", "offline", "lost", "disconnected", "false", "0")
_STATES = ("state", "status", "online", "connected")
_SETTLING = 2.0
"""How long a broker may pause among its retained messages, whose end it does not mark."""
_PAUSE = 0.1


class AnnouncementSource(ReconnectingSource):
    """It keeps no session. At each connection, what the broker retains is the whole truth."""

    def __init__(self, settings: MqttInput, site: Site) -> None:
        super().__init__(site, settings.address.place)
        self._settings, self._dialler = settings, Dialler(settings, site.base)

    def _restore(self, resume: Resume) -> None:
        self._roster = Roster(self._site.name, resume)

    def _receive(self) -> None:
        own = self._settings.client_id if self._site.identity else None
        with closing(self._dialler.connect(own or passing_client_id())) as connection:
            wire, unheard, settled = connection.wire, self._roster.keys, float("inf")
            # At QoS 1, Mosquitto would drop the retained messages past its queue's 1,000.
            topics = mqtt5.TopicFilter(
                self._settings.filter, max_qos=mqtt5.QoS.AT_MOST_ONCE, retain_as_published=False
            )
            wire.send([mqtt5.SubscribePacket(1, [topics])])
            while not self._closing.is_set():
                room = self._inlet.has_room()
                for packet in wire.receive(_PAUSE, reading=room):
                    if isinstance(packet, mqtt5.SubAckPacket):
                        require_subscription(packet, self._settings.filter, self._place)
                        self._inlet.connected()
                    elif isinstance(packet, mqtt5.PublishPacket):
                        unheard.discard(packet.topic)
                        self._note(packet.topic, packet.payload)
                    if isinstance(packet, mqtt5.SubAckPacket) or getattr(packet, "retain", False):
                        settled = time.monotonic() + _SETTLING
                if not room:
                    settled = max(settled, time.monotonic() + _SETTLING)
                while unheard and time.monotonic() > settled:
                    self._roster.gone(unheard.pop())
                self._roster.tell(self._inlet)

    def _note(self, topic: str, payload: bytes) -> None:
        if self._settings.route.match(topic) is None:
            return
        if (attributes := _announced(payload)) is None:
            self._roster.gone(topic)
        else:
            self._roster.present(topic, attributes)


def _announced(payload: bytes) -> dict[str, object] | bytes | None:
    """Return a service's attributes, or None if it has gone, or JSON that is broken."""
    if not payload.lstrip().startswith(b"{"):
        return None if _is_farewell(payload.decode(errors="replace").strip('" \t\r\n')) else {}
    try:
        members: dict[str, object] = json.loads(payload)
    except (ValueError, RecursionError):
        return payload
    states = (value for name, value in members.items() if name.casefold() in _STATES)
    return None if any(state is False or _says_gone(state) for state in states) else members


def _is_farewell(word: str) -> bool:
    return word.casefold() in _FAREWELLS


def _says_gone(state: object) -> bool:
    """A `status` of 0, or an empty one, may well mean that all is in order."""
    return isinstance(state, str) and state.isalpha() and _is_farewell(state)
