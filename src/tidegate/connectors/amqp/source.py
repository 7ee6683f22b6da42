"""Consumes from a durable AMQP queue, and acknowledges only what is safe."""

import json
from collections.abc import Iterator
from contextlib import closing
from functools import lru_cache, partial
from itertools import groupby
from typing import Any

from tidegate.connectors.amqp.link import Link
from tidegate.connectors.amqp.settings import AmqpInput
from tidegate.connectors.live import Resume, Site
from tidegate.connectors.messages import Messages
from tidegate.connectors.receiving import CatchUp, ReconnectingSource, lasting_name, saved_in
from tidegate.connectors.tls import context_if_secure

_PAUSE = 0.05
_IDLE = 3600.0


class _Deliveries:
    """What has come on one channel. Its tags mean nothing on any other."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self.waiting: list[tuple[str, bytes]] = []
        self._last = self._safe = self._acknowledged = 0

    @property
    def are_owed(self) -> bool:
        return self._acknowledged < self._last

    def add(self, _channel: Any, method: Any, _properties: Any, body: bytes) -> None:
        key = method.routing_key
        self.waiting.append((key if isinstance(key, str) else key.decode(errors="replace"), body))
        self._last = method.delivery_tag

    def take(self) -> tuple[list[tuple[str, bytes]], partial[None]]:
        """Return what is waiting, and what to call once it is stored."""
        taken, self.waiting = self.waiting, []
        return taken, partial(self._stored, self._last)

    def acknowledge(self) -> None:
        if (safe := self._safe) > self._acknowledged:
            self._acknowledged = safe
            self._link.channel.basic_ack(safe, multiple=True)

    def _stored(self, tag: int) -> None:
        self._safe = tag
        self._link.wake()


class AmqpSource(ReconnectingSource):
    """Its cursor lists the bindings that it has made, so that an edit can undo the old one."""

    def __init__(self, settings: AmqpInput, site: Site) -> None:
        super().__init__(site, settings.address.place)
        self._settings = settings
        self._tls = context_if_secure(settings, site.base)
        self._binding = [settings.exchange, settings.binding_key(site.name)]
        self._stale: list[list[str]] = []
        own = f"tidegate.{site.name.casefold()[:50]}.{lasting_name(site)}" if site.identity else ""
        self._queue = settings.queue or own
        route = None if settings.queue else settings.route
        self._fits = lru_cache(2**16)(lambda key: not route or route.match(key) is not None)
        self._link: Link | None = None

    def _restore(self, resume: Resume) -> None:
        saved = saved_in(resume.cursors.get(""))
        if saved.get("queue") == self._queue:
            self._stale = [each for each in saved["bindings"] if each != self._binding]

    def _wake(self) -> None:
        if link := self._link:
            link.wake()

    def _receive(self) -> None:
        with closing(Link(self._settings, self._tls)) as link:
            self._link, deliveries = link, _Deliveries(link)
            queue = self._bound_queue(link)
            link.ask("basic_qos", prefetch_count=self._settings.in_flight)
            link.ask("basic_consume", queue, deliveries.add)
            catch_up = CatchUp(self._inlet)
            self._inlet.connected()
            while not self._closing.is_set():
                # Without room, `in_flight` bounds what gathers here, and heartbeats go on.
                if deliveries.waiting and self._inlet.has_room():
                    taken, stored = deliveries.take()
                    *earlier, last = self._batches(taken)
                    for messages in earlier:
                        self._inlet.put(messages)
                    self._inlet.put(last, stored)
                catch_up.note(busy=deliveries.are_owed)
                deliveries.acknowledge()
                link.turn(_IDLE if catch_up.is_over and not deliveries.waiting else _PAUSE)
            deliveries.acknowledge()

    def _batches(self, taken: list[tuple[str, bytes]]) -> Iterator[Messages]:
        for fits, run in groupby(taken, lambda each: self._fits(each[0])):
            keys, bodies = map(list, zip(*run, strict=True))
            yield Messages(bodies, keys, stray=not fits)

    def _bound_queue(self, link: Link) -> str:
        if queue := self._queue:
            link.declare_queue(queue)
        else:
            queue = link.ask("queue_declare", "", exclusive=True).queue
        exchange, key = self._binding
        self._inlet.put(Messages((), cursor=self._cursor()))
        if exchange:
            link.declare_exchange(exchange)
            link.ask("queue_bind", queue, exchange, key)
        for old_exchange, old_key in self._stale:
            if old_exchange:
                link.ask("queue_unbind", queue, old_exchange, old_key)
        if self._stale:
            self._stale = []
            self._inlet.put(Messages((), cursor=self._cursor()))
        return queue

    def _cursor(self) -> str:
        return json.dumps({"queue": self._queue, "bindings": [*self._stale, self._binding]})
