"""Writes the members of each payload to their nodes, or calls a method with them."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from asyncua import ua
from asyncua.common.ua_utils import data_type_to_variant_type
from asyncua.ua import uaerrors

from tidegate.connectors.failures import DeniedError, describe
from tidegate.connectors.field.members import UnfitError, parsed, values_to_write
from tidegate.connectors.live import Site, UnavailableError
from tidegate.connectors.messages import Parcel
from tidegate.connectors.opcua.names import NodeName
from tidegate.connectors.opcua.session import Session, as_os_errors, content, status_name
from tidegate.connectors.opcua.settings import OpcUaOutput
from tidegate.connectors.opcua.space import Space
from tidegate.connectors.opcua.variants import variant_of
from tidegate.connectors.sending import EXPIRED, has_expired
from tidegate.connectors.singly import SinglySink, ids_in
from tidegate.plan.names import spelling
from tidegate.plan.types import Schema

_PASSING = (
    *("BadCommunicationError", "BadNoCommunication", "BadNotConnected", "BadTimeout"),
    *("BadResourceUnavailable", "BadServerHalted", "BadServerNotConnected", "BadShutdown"),
)
"""What a server says while it cannot reach the device behind it."""


class OpcUaSink(SinglySink):
    def __init__(self, settings: OpcUaOutput, schema: Schema, site: Site) -> None:
        super().__init__()
        self._settings, self._schema = settings, schema
        self._session, self._runner = Session(settings, site.base), asyncio.Runner()
        self._space: Space | None = None
        self._thread: ThreadPoolExecutor | None = None
        """The event loop needs one of its own, since a caller's may be running another."""

    def close(self) -> None:
        thread, self._thread = self._thread, None
        if thread:
            with thread:
                thread.submit(self._runner.run, self._session.close()).result()
                thread.submit(self._runner.close).result()

    def _sender(self, parcel: Parcel) -> Callable[[int], str | None]:
        ids = ids_in(parcel, self._schema)
        thread = self._thread = self._thread or ThreadPoolExecutor(1)

        def send(row: int) -> str | None:
            sending = self._send(parcel, ids[row], parcel.payloads[row])
            return thread.submit(self._runner.run, sending).result()

        return send

    async def _send(self, parcel: Parcel, instance: str | None, payload: bytes) -> str | None:
        try:
            with as_os_errors():
                space = await self._connected()
                if self._settings.call:
                    await self._call(space, parcel, self._settings.call, instance, payload)
                else:
                    await self._write(space, parcel, instance, payload)
        except UnfitError as unfit:
            self._space = self._space and Space(self._session)
            return str(unfit)
        except (DeniedError, OSError) as error:
            self._space = None
            await self._session.hang_up()
            if isinstance(error, DeniedError):
                raise UnavailableError(error.with_hint) from None
            raise UnavailableError(describe(error, self._settings.address.place)) from None
        return None

    async def _connected(self) -> Space:
        """A session that has been idle may have ended, which must be known before a command."""
        if self._space:
            try:
                await self._session.renew()
                await self._session.of_the_server(ua.ObjectIds.Server_ServerStatus_State)
            except (OSError, uaerrors.UaError):
                await self._session.hang_up()
            else:
                return self._space
        await self._session.open()
        self._space = Space(self._session)
        return self._space

    async def _write(
        self, space: Space, parcel: Parcel, instance: str | None, payload: bytes
    ) -> None:
        values = values_to_write(payload, self._settings.nodes, "nodes")
        nodes = await _found(space, [self._settings.nodes[name] for name in values], instance)
        types = await self._session.read(nodes, ua.AttributeIds.DataType)
        variants = []
        for (name, value), type_ in zip(values.items(), types, strict=True):
            _require_good(f"`{name}`", type_.StatusCode)
            variants.append(await self._variant(name, value, content(type_)))
        _require_time(parcel)
        # Many controllers refuse a write that brings a status or a time with it.
        data = [ua.DataValue(each, StatusCode=None) for each in variants]
        client = self._session.client.uaclient
        results = await client.write_attributes(nodes, data, ua.AttributeIds.Value)
        taken = [name for name, status in zip(values, results, strict=True) if status.is_good()]
        others = f" (it took {', '.join(taken)})" if taken else ""
        for name, status in zip(values, results, strict=True):
            _require_good(f"`{name}`{others}", status)

    async def _call(
        self, space: Space, parcel: Parcel, name: str, instance: str | None, payload: bytes
    ) -> None:
        (method,) = await _found(space, [name], instance)
        path = NodeName.parse(name).of(instance or "")
        if path.is_path:
            (owner,) = await space.find([NodeName(path.parts[:-1])])
        else:
            owner = await space.parent(method) or f"`{path}` is not there"
        if isinstance(owner, str):
            raise UnfitError(owner)
        declared = await arguments_of(self._session, space, method)
        given = _in_order(parsed(payload), [each.Name for each in declared], parcel.is_command)
        arguments = [
            await self._variant(each.Name, value, each.DataType)
            for each, value in zip(declared, given, strict=True)
        ]
        _require_time(parcel)
        with _once_only():
            request = ua.CallMethodRequest(owner, method, arguments)
            (result,) = await self._session.client.uaclient.call([request])
        if not result.StatusCode.is_good():
            raise UnfitError(f"`{path}` answered {status_name(result.StatusCode.value)}")

    async def _variant(self, name: str, value: object, type_: ua.NodeId) -> ua.Variant:
        try:
            encoded_as = await data_type_to_variant_type(self._session.client.get_node(type_))
            return variant_of(value, encoded_as)
        except UnfitError as unfit:
            raise UnfitError(f"`{name}`: {unfit}") from None


async def arguments_of(session: Session, space: Space, method: ua.NodeId) -> list[ua.Argument]:
    declared = (await space.children(method)).get("InputArguments")
    return (content((await session.read([declared.node]))[0]) or []) if declared else []


async def _found(space: Space, texts: Sequence[str], instance: str | None) -> list[ua.NodeId]:
    names = list(map(NodeName.parse, texts))
    if instance is None and any(each.has_id for each in names):
        raise UnfitError("it has no `id`, to fill in {id}")
    nodes = []
    for node in await space.find([each.of(instance or "") for each in names]):
        if isinstance(node, str):
            raise UnfitError(node)
        nodes.append(node)
    return nodes


def _in_order(given: object, declared: Sequence[str], is_command: bool) -> list[object]:
    """An array gives them in order, and an object by name. A stream's row may have more."""
    if isinstance(given, list) and len(given) == len(declared):
        return given
    if isinstance(given, dict) and (len(given) == len(declared) or not is_command):
        names = [spelling(name, given) for name in declared]
        if all(names):
            return [given[name] for name in names]
    raise UnfitError(f"the method takes {', '.join(declared) or 'no arguments'}; set `payload`")


def _require_good(what: str, status: ua.StatusCode | None) -> None:
    if status and not status.is_good():
        name = status_name(status.value)
        raise (ConnectionError if name in _PASSING else UnfitError)(
            f"the server refused {what}: {name}"
        )


def _require_time(parcel: Parcel) -> None:
    if has_expired(parcel):
        raise UnfitError(EXPIRED)


@contextmanager
def _once_only() -> Iterator[None]:
    """A write can be repeated without harm. A method, such as one that doses, cannot."""
    try:
        with as_os_errors():
            yield
    except OSError as error:
        raise UnfitError(f"the method may have run, and is not called again: {error}") from None
