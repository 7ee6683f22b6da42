"""What lies around the run: brokers that send again what was not acknowledged, and devices."""

import json
from collections import Counter, defaultdict, deque
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from tests.faults.scheduler import EPOCH, Killed
from tidegate.connectors.live import RefusedError, UnavailableError
from tidegate.connectors.messages import Messages

REFUSED_MACHINE = "m3"
"""The topic `picky` takes nothing that names it."""


@dataclass(frozen=True)
class Delivery:
    id: str
    content: dict
    at: float
    is_late: bool


class Outside:
    def __init__(self, scheduler):
        self.scheduler, self.chance, self.harm = scheduler, scheduler.chance, Counter()
        self.published, self.acknowledged = defaultdict(list), Counter()
        self.received = defaultdict(list)
        self.troubles = Counter()
        """Those now in force: `away`, `outputs away`, `slow` and `flaky`."""
        self.connection = 0
        """Raising it drops every input's connection."""
        self.steps = self.clock_stepped = 0
        self.doubts = set()
        """The ids that were taken, though the sender was told otherwise."""

    def __getitem__(self, topic):
        return _Client(self, topic)

    def publish(self, topic, row):
        if isinstance(row, dict):
            row = json.dumps({"ts": round((EPOCH + self.scheduler.now) * 1000), **row}).encode()
        self.published[topic].append(row)

    def take(self, place, ids, contents, expires=None):
        """A flaky receiver fails after some of a parcel's rows, or after all of them."""
        # The clock may have stepped since the sender looked at it.
        is_steady = self.scheduler.now > self.clock_stepped + 0.1
        is_late = is_steady and expires is not None and self.scheduler.wall > expires + 1e6
        self._travel()
        if self.troubles["away"] or self.troubles["outputs away"]:
            self.harm["deliveries that failed"] += 1
            raise ConnectionError("it is away")
        fails = self.troubles["flaky"] and self.chance.random() < 0.6
        count = self.chance.randint(0, len(ids)) if fails else len(ids)
        for id_, content in zip(ids[:count], contents, strict=False):
            self.received[place].append(Delivery(id_, content, self.scheduler.now, is_late))
            if place == "fans" and content["machine"] != "m0":
                self.publish("Fan", {"id": content["machine"], "state": content["action"]})
        self._travel()
        if fails:
            self.harm["deliveries that failed"] += 1
            self.doubts.update(ids[:count])
            raise ConnectionError("it did not answer")

    def call(self, action_id, action, id, args):
        """A device behind a function, so that each instance has a queue and a thread."""
        self.take("calls", [action_id], [{"machine": id, "action": action, "args": args}])

    def rating(self, service, value):
        self._travel()
        return len(service) + round(value)

    def _travel(self):
        self.steps += 1
        self.scheduler.sleep(self.chance.uniform(0, 2 if self.troubles["slow"] else 0.01))


class _Client:
    """A `log` goes on from the journal's cursor, like Kafka. Others do as MQTT does."""

    def __init__(self, outside, topic):
        self._outside, self._scheduler, self._topic = outside, outside.scheduler, topic
        self._payloads, self._is_log = outside.published[topic], topic.endswith("log")
        self._task, self._closed, self._known = None, False, 0

    def start(self, inlet, resume):
        tail = (offset + 1 for messages in resume.tail for offset in messages.offsets)
        self._known = int(resume.cursors.get("", 0)) if self._is_log else max(tail, default=0)
        self._task = self._scheduler.spawn(self._receive, inlet, inside=True)

    def send(self, parcel):
        rows = dict(enumerate(map(json.loads, parcel.payloads)))
        is_picky = self._topic == "picky"
        refused = [at for at, row in rows.items() if is_picky and REFUSED_MACHINE in row.values()]
        taken = [at for at in rows if at not in refused]
        ids, contents = [parcel.ids[at] for at in taken], [rows[at] for at in taken]
        try:
            self._outside.take(self._topic, ids, contents, parcel.expires)
        except ConnectionError as error:
            raise UnavailableError(str(error)) from None
        if refused:
            raise RefusedError(dict.fromkeys(refused, "not authorised"))

    def close(self):
        self._closed = True
        if self._task is not None:
            with suppress(Killed):  # The state folder's lock is released next.
                self._scheduler.wait(lambda: self._task.dead)

    def _receive(self, inlet):
        while not self._closed:
            if not self._outside.troubles["away"]:
                self._converse(inlet, self._outside.connection)
            if not self._closed:
                inlet.disconnected("the broker is away")
                self._scheduler.wait(lambda: self._closed, self._outside.chance.uniform(0.1, 1))

    def _converse(self, inlet, connection):
        outside, receipts = self._outside, deque()
        sent = self._known if self._is_log else outside.acknowledged[self._topic]

        def is_over():
            return self._closed or outside.connection != connection

        inlet.connected()
        inlet.backlog("", sent < len(self._payloads))
        while not is_over():
            self._scheduler.wait(lambda: is_over() or receipts or sent < len(self._payloads))  # noqa: B023
            self._scheduler.sleep(outside.chance.choice([0, 0, 0.01, 0.05]))
            while receipts and outside.connection == connection:
                outside.acknowledged[self._topic] = receipts.popleft()
            if sent < len(self._payloads) and not is_over() and inlet.has_room():
                is_again = sent < self._known
                end = min(sent + outside.chance.randint(1, 30), len(self._payloads))
                end = min(end, self._known) if is_again else end
                outside.harm["messages delivered again"] += (end - sent) * is_again
                batch, offsets = self._payloads[sent:end], range(sent, end)
                self._known, sent = max(self._known, end), end
                messages = Messages(batch, None, offsets, duplicate=is_again, cursor=str(end))
                inlet.put(messages, partial(receipts.append, end))
            if sent == len(self._payloads):
                inlet.backlog("", False)
