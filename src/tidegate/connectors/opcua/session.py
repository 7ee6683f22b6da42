"""A session with a server. It outlasts its connection, for as long as the server keeps it."""

import asyncio
import logging
import struct
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from asyncua import Client, ua
from asyncua.ua import uaerrors
from asyncua.ua.ua_binary import struct_from_binary
from cryptography.exceptions import InvalidSignature

from tidegate.connectors.failures import DeniedError
from tidegate.connectors.opcua.security import Security
from tidegate.connectors.opcua.settings import OpcUa
from tidegate.connectors.settings import seconds

Asked = TypeVar("Asked")
Answer = TypeVar("Answer")

_MOST_AT_ONCE = 1000
_LIMITS = (
    ua.ObjectIds.Server_ServerCapabilities_OperationLimits_MaxNodesPerRead,
    ua.ObjectIds.Server_ServerCapabilities_OperationLimits_MaxNodesPerBrowse,
    ua.ObjectIds.Server_ServerCapabilities_OperationLimits_MaxMonitoredItemsPerCall,
)
_OF_THE_USER = ("BadUserAccessDenied", "BadIdentityToken")
_OF_THE_CERTIFICATE = ("BadCertificate", "BadSecurityChecksFailed")
_GOODBYE_TIME = 1.0

logging.getLogger("asyncua").addHandler(logging.NullHandler())


def status_name(code: int) -> str:
    """The lower half of a code holds flags."""
    return str(ua.StatusCode(ua.UInt32(code & 0xFFFF_0000)).name)


@contextmanager
def as_os_errors() -> Iterator[None]:
    try:
        yield
    except TimeoutError:
        raise TimeoutError("the server does not answer") from None
    except uaerrors.UaStatusCodeError as error:
        raise ConnectionError(f"the server says {status_name(error.code)}") from None
    except (uaerrors.UaError, InvalidSignature) as error:
        raise ConnectionError(f"the server's answer is not valid ({error!r})") from None


class Session:
    """The client's own supervisor is not started: it gives a busy server only a second."""

    client: Client

    def __init__(self, settings: OpcUa, base: Path, lasting: float = 60) -> None:
        """`lasting` is for how many seconds the server should keep it when the client is gone."""
        self._settings, self._security = settings, Security(settings, base)
        self._lasting, self.timeout = lasting, seconds(settings.timeout)
        self._exists, self._renewal, self._at_once = False, 0.0, _MOST_AT_ONCE

    async def open(self) -> bool:
        """Return whether it is the session from before, with its subscriptions."""
        scout = self._new_client()
        policy = self._security.policy_for(await scout.connect_and_get_server_endpoints())
        if self._exists:
            known = self.client.security_policy.peer_certificate
            if (policy.peer_certificate or known) == known and await self._resume():
                return True
        self._exists, self.client = False, self._new_client()
        self.client.security_policy = policy  # type: ignore[assignment]
        self.client.uaclient.set_security(policy)
        try:
            await self._open_channel()
            await self.client.create_session()
            self._exists = True
            await self._sign_in()
        except uaerrors.UaStatusCodeError as error:
            await self.close()
            raise self._denial(status_name(error.code)) or error from None
        limits = await self.read([ua.NodeId(ua.Int32(each)) for each in _LIMITS])
        self._at_once = min([_MOST_AT_ONCE, *filter(None, map(content, limits))])
        return False

    async def renew(self) -> None:
        """Call it often. A channel's keys last only so long."""
        if time.monotonic() > self._renewal:
            await self.client.open_secure_channel(renew=True)
            self.client.uaclient.revolve_security_token()
            self._plan_renewal()

    async def hang_up(self) -> None:
        if hasattr(self, "client") and (protocol := self.client.uaclient.protocol):
            if protocol.transport:
                protocol.transport.abort()
            self.client.disconnect_socket()
            await asyncio.sleep(0)

    async def close(self) -> None:
        """A controller may have room for only a few sessions, so none is left to time out."""
        existed, self._exists = self._exists, False
        if existed:
            with suppress(OSError, uaerrors.UaError):
                await asyncio.wait_for(self.client.uaclient.close_session(True), _GOODBYE_TIME)
                await self.client.close_secure_channel()
        await self.hang_up()

    async def ask(self, request: Any, response: type[Answer], *, may_wait: bool = False) -> Answer:
        if (protocol := self.client.uaclient.protocol) is None:
            raise ConnectionError("the connection is closed")
        data = await protocol.send_request(request, 0 if may_wait else self.timeout)
        try:
            answer = struct_from_binary(response, data)
        except (ValueError, KeyError, OverflowError, struct.error) as error:
            raise uaerrors.UaError(repr(error)) from None
        answer.ResponseHeader.ServiceResult.check()  # type: ignore[attr-defined]
        return answer

    async def in_parts(
        self, items: Sequence[Asked], ask: Callable[[list[Asked]], Awaitable[list[Answer]]]
    ) -> list[Answer]:
        answers: list[Answer] = []
        for start in range(0, len(items), self._at_once):
            answers += await ask(list(items[start : start + self._at_once]))
        if len(answers) != len(items):
            raise ConnectionError("the server has left some answers out")
        return answers

    async def read(
        self, nodes: Sequence[ua.NodeId], attribute: ua.AttributeIds = ua.AttributeIds.Value
    ) -> list[ua.DataValue]:
        read = self.client.uaclient.read_attributes
        return await self.in_parts(nodes, lambda part: read(part, attribute))

    async def of_the_server(self, variable: int) -> Any:
        return content((await self.read([ua.NodeId(ua.Int32(variable))]))[0])

    def _new_client(self) -> Client:
        address = self._settings.address
        client = Client(f"opc.tcp://{address.place}/{address.path}".rstrip("/"), self.timeout)
        client.name = client.description = "Tidegate"
        client.product_uri = client.application_uri = "urn:tidegate"
        if identity := self._security.identity:
            client.application_uri = identity.uri
        client.session_timeout = int(self._lasting * 1000)
        return client

    async def _open_channel(self) -> None:
        await self.client.connect_socket()
        await self.client.send_hello()
        try:
            await self.client.open_secure_channel()
        except AssertionError:  # How the client takes a fault in the place of a channel.
            raise uaerrors.BadSecurityChecksFailed from None
        self._plan_renewal()

    def _plan_renewal(self) -> None:
        self._renewal = time.monotonic() + 0.75 * self.client.secure_channel_timeout / 1000

    async def _sign_in(self) -> None:
        await self.client.activate_session(*self._settings.login)

    async def _resume(self) -> bool:
        try:
            await self._open_channel()
            self.client.uaclient.session.rebind_authentication_token()
            await self._sign_in()
        except uaerrors.UaStatusCodeError:
            await self.hang_up()
            return False
        return True

    def _denial(self, status: str) -> DeniedError | None:
        server, identity = f"the server at {self._settings.address.place}", self._security.identity
        if status.startswith(_OF_THE_USER):
            username, _ = self._settings.login
            who = f"the user `{username}`" if username else "a client with no password"
            return DeniedError(
                f"{server} refused {who}: {status}", "check `username` and `password`"
            )
        if identity and status.startswith(_OF_THE_CERTIFICATE):
            hint = f"have the server trust {identity.path}; many now list it as rejected"
            return DeniedError(f"{server} refused the client certificate: {status}", hint)
        return None


def content(value: ua.DataValue) -> Any:
    """Return what was read, or None unless it is good."""
    is_good = value.StatusCode is None or value.StatusCode.is_good()
    return value.Value.Value if is_good and value.Value else None
