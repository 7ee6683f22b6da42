"""One subscription: its items, and its numbered messages, none of which is skipped unnoticed."""

import asyncio
import math
import time
from collections import deque
from datetime import UTC, datetime
from typing import cast

from asyncua import ua
from asyncua.ua import uaerrors

from tidegate.connectors.opcua.changes import Changes
from tidegate.connectors.opcua.items import Item, items_of
from tidegate.connectors.opcua.session import Session, status_name
from tidegate.connectors.opcua.settings import OpcUaInput
from tidegate.connectors.opcua.space import Space
from tidegate.connectors.settings import seconds

_KEEP_ALIVE = 2.0
_SHORTEST_INTERVAL = 0.01
_MOST_IN_A_MESSAGE = 10_000
_MOST_REQUESTS = 32
_MOST_HELD, _HOLD = 1_000_000, 30.0
"""A backlog that spans messages is sorted whole, or its later items' rows would be late."""
_NUMBERS = 2**32


class LostError(ConnectionError):
    """Changes were missed, and only a new subscription can tell the present values."""


class Subscription:
    def __init__(self, settings: OpcUaInput, session: Session) -> None:
        self._settings, self._session, self._changes = settings, session, Changes(settings)
        self._id, self._next, self._patience = ua.UInt32(0), 1, 0.0
        self._taken: list[int] = []
        self._requests: deque[asyncio.Task[ua.PublishResult]] = deque()
        self._ahead, self._most_ahead = 1, _MOST_REQUESTS
        self.items: set[Item] = set()
        self.problems: list[str] = []
        self.has_more, self._held_since = False, 0.0

    async def create(self) -> None:
        interval = max(seconds(self._settings.publish_every), _SHORTEST_INTERVAL)
        quiet = math.ceil(_KEEP_ALIVE / interval)
        lifetime = max(math.ceil(seconds(self._settings.session_timeout) / interval), 3 * quiet)
        asked = ua.CreateSubscriptionParameters(
            RequestedPublishingInterval=ua.Double(interval * 1000),
            RequestedLifetimeCount=ua.UInt32(min(lifetime, _NUMBERS - 1)),
            RequestedMaxKeepAliveCount=ua.UInt32(quiet),
            MaxNotificationsPerPublish=ua.UInt32(_MOST_IN_A_MESSAGE),
            PublishingEnabled=True,
        )
        request = ua.CreateSubscriptionRequest(Parameters=asked)
        terms = (await self._session.ask(request, ua.CreateSubscriptionResponse)).Parameters
        silence = terms.RevisedPublishingInterval * terms.RevisedMaxKeepAliveCount / 1000
        self._id, self._patience = terms.SubscriptionId, silence + self._session.timeout

    async def add_what_it_lacks(self) -> None:
        wanted, problems = await items_of(self._settings, Space(self._session))
        new = [each for each in wanted if each not in self.items]
        now = await self._session.of_the_server(ua.ObjectIds.Server_ServerStatus_CurrentTime)

        times = ua.TimestampsToReturn
        own_time = times.Source if self._settings.clock == "source" else times.Server

        async def monitor(items: list[Item]) -> list[ua.MonitoredItemCreateResult]:
            requests = [self._request(each, now or datetime.now(UTC)) for each in items]
            return await self._session.client.uaclient.create_monitored_items(
                ua.CreateMonitoredItemsParameters(self._id, own_time, requests)
            )

        for item, result in zip(new, await self._session.in_parts(new, monitor), strict=True):
            if result.StatusCode.is_good():
                self.items.add(item)
            else:
                problems.append(f"`{item.label}`: {status_name(result.StatusCode.value)}")
        self.problems = problems

    async def next_rows(self) -> list[bytes]:
        """Wait for a message. Those that a broken connection took are asked for first."""
        try:
            last = await self._next_message()
            if (last.SequenceNumber - self._next) % _NUMBERS > _NUMBERS // 2:
                return []
            missed = [await self._again(n) for n in range(self._next, last.SequenceNumber)]
        except (uaerrors.BadNoSubscription, uaerrors.BadMessageNotAvailable):
            raise LostError("the server has not kept the changes that were missed") from None
        messages = [*missed, last] if last.NotificationData else missed
        self._taken += (each.SequenceNumber for each in messages)
        self._next = last.SequenceNumber + bool(last.NotificationData)
        if not self._changes:
            self._held_since = time.monotonic()
        for message in messages:
            self._note(message)
        may_hold = len(self._changes) < _MOST_HELD and time.monotonic() - self._held_since < _HOLD
        return [] if self.has_more and may_hold else self._changes.rows()

    async def stop_waiting(self) -> None:
        """Call it before the connection is given up."""
        requests, self._requests = self._requests, deque()
        for request in requests:
            request.cancel()
        await asyncio.gather(*requests, return_exceptions=True)

    async def _next_message(self) -> ua.NotificationMessage:
        """In each interval a server may answer only the requests that it has, so enough wait."""
        while True:
            while len(self._requests) < self._ahead:
                self._requests.append(asyncio.create_task(self._publish()))
            try:
                result = await asyncio.wait_for(self._requests.popleft(), self._patience)
            except uaerrors.BadTooManyPublishRequests:
                if self._ahead == 1 and not self._requests:
                    raise
                self._ahead = self._most_ahead = max(len(self._requests), 1)
                continue
            self.has_more = result.MoreNotifications
            self._ahead = min(self._ahead + self.has_more, self._most_ahead)
            return cast(ua.NotificationMessage, result.NotificationMessage)

    async def _publish(self) -> ua.PublishResult:
        request, taken, self._taken = ua.PublishRequest(), self._taken, []
        request.Parameters.SubscriptionAcknowledgements = [
            ua.SubscriptionAcknowledgement(self._id, ua.UInt32(number)) for number in taken
        ]
        response = await self._session.ask(request, ua.PublishResponse, may_wait=True)
        return cast(ua.PublishResult, response.Parameters)

    async def _again(self, number: int) -> ua.NotificationMessage:
        request = ua.RepublishRequest(
            Parameters=ua.RepublishParameters(self._id, ua.UInt32(number))
        )
        try:
            response = await self._session.ask(request, ua.RepublishResponse)
        except uaerrors.UaStatusCodeError:
            raise uaerrors.BadMessageNotAvailable from None
        return cast(ua.NotificationMessage, response.NotificationMessage)

    def _note(self, message: ua.NotificationMessage) -> None:
        items: list[ua.MonitoredItemNotification] = []
        for data in message.NotificationData or ():
            if isinstance(data, ua.StatusChangeNotification):
                status = status_name(data.Status.value)
                raise LostError(f"the server has ended the subscription: {status}")
            if isinstance(data, ua.DataChangeNotification):
                items += data.MonitoredItems or ()
        self._changes.note(items, message.PublishTime)

    def _request(self, item: Item, now: datetime) -> ua.MonitoredItemCreateRequest:
        return ua.MonitoredItemCreateRequest(
            ua.ReadValueId(item.node, ua.UInt32(ua.AttributeIds.Value)),
            ua.MonitoringMode.Reporting,
            ua.MonitoringParameters(
                ClientHandle=ua.UInt32(self._changes.add(item, now)),
                SamplingInterval=ua.Double(seconds(self._settings.sample_every) * 1000),
                QueueSize=ua.UInt32(self._settings.queue_size),
                DiscardOldest=True,
            ),
        )
