"""Follows the edge nodes through their births, data and deaths."""

import re
import time
from base64 import b64encode
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from tidegate.connectors.field.readings import as_json
from tidegate.connectors.live import Resume
from tidegate.connectors.sparkplug.edges import Edge
from tidegate.connectors.sparkplug.metrics import Birth, UnannouncedError, UnreadableError, parsed
from tidegate.connectors.sparkplug.rows import Rows
from tidegate.connectors.sparkplug.settings import NAMESPACE
from tidegate.formats.payload_batches import UNREADABLE

_TOPIC = re.compile(
    re.escape(NAMESPACE)
    + r"/([^/]+)/(?:N(BIRTH|DATA|DEATH)/([^/]+)|D(BIRTH|DATA|DEATH)/([^/]+)(/.+))"
)
_SEQ = re.compile(rb'\[?\{"seq":(\d+)')


@dataclass
class Told:
    """What the journal is to keep of one message."""

    payload: bytes = b"{}"
    has_rows: bool = False
    cursors: dict[str, str] = field(default_factory=dict)
    """By the id of each node or device of which something else is now known."""


class Host:
    def __init__(self, rows: Rows, resume: Resume) -> None:
        self._rows = rows
        self._edges: defaultdict[str, Edge] = defaultdict(Edge)
        self._heard: set[str] = set()
        for member, cursor in resume.cursors.items():
            if "/" in member:
                self._edges["/".join(member.split("/")[:2])].restore(member, cursor)
        for messages in (each for each in resume.tail if not (each.duplicate or each.retained)):
            for topic, payload in zip(messages.routes or (), messages.payloads, strict=False):
                if place := _place_of(topic):
                    number = _SEQ.match(payload)
                    self._edges[place[1]].seq = int(number[1]) if number else None

    def was_away(self) -> None:
        """Nodes tell only of changes, and at QoS 0, so what they said meanwhile is gone."""
        for name, edge in self._edges.items():
            edge.was_unheard, edge.owes_births = True, bool(edge.births)
            self._heard.add(name)

    def to_ask(self) -> list[str]:
        """Return the nodes whose births are to be asked for now, each as `GROUP/NODE`."""
        heard, self._heard, now = self._heard, set(), time.monotonic()
        return [name for name in heard if self._edges[name].is_to_be_asked(now)]

    def take(self, topic: str, data: bytes) -> Told:
        told = Told()
        if (place := _place_of(topic)) is None:
            return told
        kind, node, member = place
        edge = self._edges[node]
        self._heard.add(node)
        try:
            rows = self._rows_of(kind, edge, member, parsed(data), told)
        except UnreadableError as error:
            edge.owes_births |= isinstance(error, UnannouncedError)
            if kind == "BIRTH":
                _forget_aliases(edge, told)
            told.payload = b"%b%b\n%b" % (UNREADABLE, str(error).encode(), b64encode(data))
            told.has_rows = True
            return told
        told.has_rows, text = bool(rows), ",".join(rows) or f'{{"seq":{as_json(edge.seq)}}}'
        told.payload = (f"[{text}]" if len(rows) > 1 else text).encode()
        return told

    def _rows_of(self, kind: str, edge: Edge, member: str, payload: Any, told: Told) -> list[str]:
        now, is_node = time.time_ns() // 10**6, member.count("/") == 1
        if is_node and kind == "DEATH":
            return self._node_died(edge, member, payload, now + edge.skew, told)
        at, seq, rows = payload.timestamp or now + edge.skew, payload.seq, []
        if is_node and kind == "BIRTH":
            session = _session_in(payload)
            if None not in (session, edge.session) and session != edge.session:
                rows = self._bury(edge, [m for m in edge.births if m != member], seq, at, told)
            _forget_aliases(edge, told)
            edge.session, edge.seq, edge.skew = session, seq, at - now
            edge.was_unheard = edge.owes_births = False
            edge.unborn = edge.births.keys() - {member}
        elif edge.count(seq):
            _forget_aliases(edge, told)
        edge.is_dead = False
        edge.unborn.discard(member)
        if kind == "DATA" and edge.unborn and not edge.owes_births:
            # All births come before any data, so these died while their deaths went unheard.
            rows = self._bury(edge, sorted(edge.unborn), seq, at, told)
        if kind == "DEATH":
            return self._bury(edge, [member], seq, at, told)
        if kind == "BIRTH" or member not in edge.births:
            edge.owes_births |= kind != "BIRTH"
            edge.births[member] = Birth.of(payload) if kind == "BIRTH" else Birth()
            told.cursors[member] = edge.saved(member)
        make = self._rows.of_birth if kind == "BIRTH" else self._rows.of_data
        return rows + make(seq, at, member, edge.births[member].readings(payload))

    def _node_died(self, edge: Edge, node: str, payload: Any, at: int, told: Told) -> list[str]:
        """A broker may send an earlier connection's will after the node has come back."""
        session = _session_in(payload)
        is_earlier = None not in (session, edge.session) and session != edge.session
        if edge.is_dead or (is_earlier and not edge.was_unheard):
            return []
        edge.is_dead, edge.owes_births, edge.session, edge.seq = True, False, None, None
        return self._bury(edge, list(dict.fromkeys([node, *edge.births])), None, at, told)

    def _bury(
        self, edge: Edge, members: list[str], seq: int | None, at: int, told: Told
    ) -> list[str]:
        told.cursors |= dict.fromkeys(members, "")
        edge.unborn.difference_update(members)
        births = {member: edge.births.pop(member, Birth()) for member in members}
        return [row for each in births.items() for row in self._rows.of_death(seq, at, *each)]


def _forget_aliases(edge: Edge, told: Told) -> None:
    """A new birth may have given them to other metrics."""
    edge.session = None
    for member, birth in edge.births.items():
        birth.aliases.clear()
        told.cursors[member] = edge.saved(member)


def _place_of(topic: str) -> tuple[str, str, str] | None:
    """Return a message's kind, its node, and the id of the node or device that it is about."""
    if (found := _TOPIC.fullmatch(topic)) is None:
        return None
    node = f"{found[1]}/{found[3] or found[5]}"
    return found[2] or found[4], node, node + (found[6] or "")


def _session_in(payload: Any) -> int | None:
    return next((each.long or each.int for each in payload.metrics if each.name == "bdSeq"), None)
