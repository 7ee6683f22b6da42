"""Subscribes to a server's variables, and takes the subscription up again after an outage."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from asyncua import ua
from asyncua.ua import uaerrors

from tidegate.connectors.failures import DeniedError, in_brief
from tidegate.connectors.live import Site
from tidegate.connectors.messages import Messages
from tidegate.connectors.opcua.session import Session, as_os_errors
from tidegate.connectors.opcua.settings import OpcUaInput
from tidegate.connectors.opcua.subscription import LostError, Subscription
from tidegate.connectors.receiving import ReconnectingSource
from tidegate.connectors.settings import seconds

_LOOK_AGAIN = 10.0
"""A server that has just started may not have all of its nodes yet."""
_PAUSE = 0.1


class OpcUaSource(ReconnectingSource):
    def __init__(self, settings: OpcUaInput, site: Site) -> None:
        super().__init__(site, settings.address.place)
        self._settings = settings
        self._session = Session(settings, site.base, seconds(settings.session_timeout))
        self._subscription: Subscription | None = None
        self._interrupt: Callable[[], object] = lambda: None

    def _wake(self) -> None:
        with suppress(RuntimeError):  # Its loop has just ended.
            self._interrupt()

    def _receive(self) -> None:
        with as_os_errors(), suppress(asyncio.CancelledError):
            asyncio.run(self._attend())

    async def _attend(self) -> None:
        task = asyncio.current_task()
        assert task
        self._interrupt = partial(asyncio.get_running_loop().call_soon_threadsafe, task.cancel)
        try:
            if not self._closing.is_set():
                subscription = await self._subscribed()
                try:
                    await self._follow(subscription)
                finally:
                    await subscription.stop_waiting()
        except (LostError, uaerrors.UaError):
            self._subscription = None
            raise
        finally:
            if self._subscription and not self._closing.is_set():
                await self._session.hang_up()
            else:
                await self._session.close()

    async def _subscribed(self) -> Subscription:
        if await self._session.open() and self._subscription:
            return self._subscription
        self._subscription, subscription = None, Subscription(self._settings, self._session)
        await subscription.create()
        await subscription.add_what_it_lacks()
        if not subscription.items:
            message = f"{self._place}: {in_brief(subscription.problems)}"
            raise DeniedError(message, "`tidegate preview URL` lists the server's nodes")
        self._subscription = subscription
        return subscription

    async def _follow(self, subscription: Subscription) -> None:
        looked = time.monotonic()
        self._inlet.connected()
        self._inlet.backlog("", True)
        while not self._closing.is_set():
            self._inlet.troubled(in_brief(subscription.problems))
            await self._session.renew()
            if not self._inlet.has_room():
                await asyncio.sleep(_PAUSE)
                await self._session.of_the_server(ua.ObjectIds.Server_ServerStatus_State)
                continue
            if rows := await subscription.next_rows():
                self._inlet.put(Messages(rows))
            self._inlet.backlog("", subscription.has_more)
            if subscription.problems and time.monotonic() - looked > _LOOK_AGAIN:
                self._subscription = None  # If this is cut short, its items are not known.
                await subscription.add_what_it_lacks()
                self._subscription, looked = subscription, time.monotonic()
