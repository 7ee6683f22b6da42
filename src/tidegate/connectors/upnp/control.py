"""Reads devices' descriptions and calls their actions, only on the host that announced them."""

import asyncio
import base64
import logging
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import httpx
from async_upnp_client.client import UpnpAction, UpnpDevice, UpnpRequester
from async_upnp_client.client_factory import UpnpFactory
from async_upnp_client.const import HttpRequest, HttpResponse
from async_upnp_client.exceptions import UpnpActionError, UpnpError, UpnpResponseError
from defusedxml import DefusedXmlException, ElementTree

from tidegate.connectors.http.answers import failure
from tidegate.connectors.http.client import body_of
from tidegate.connectors.services.calls import MAX_REPLY_BYTES, CallError
from tidegate.connectors.upnp.settings import Kind
from tidegate.connectors.upnp.ssdp import Notice, is_on
from tidegate.diagnostics import did_you_mean
from tidegate.formats.xml import NOT_IN_XML
from tidegate.plan.names import spelling

MAX_DESCRIPTION_BYTES = 1 << 20
_MOST_ATTRIBUTES, _LONGEST_ATTRIBUTE = 64, 1000

logging.getLogger("async_upnp_client").addHandler(logging.NullHandler())


@dataclass
class _Requester(UpnpRequester):
    """It follows no redirect and uses no proxy. All of its requests share one deadline."""

    client: httpx.Client
    host: str
    deadline: float

    async def async_http_request(self, http_request: HttpRequest) -> HttpResponse:
        return self.exchange(http_request, MAX_DESCRIPTION_BYTES)

    def exchange(self, request: HttpRequest, most: int) -> HttpResponse:
        if not is_on(request.url, self.host):
            raise CallError(f"its description points away from {self.host}", retry=False)
        if (left := self.deadline - time.monotonic()) <= 0:
            raise TimeoutError
        with self.client.stream(
            request.method, request.url, headers=request.headers, content=request.body, timeout=left
        ) as response:
            if (body := body_of(response, most, self.deadline)) is None:
                raise CallError(f"it sent more than the limit of {most >> 20} MiB", retry=False)
        text = body.decode("utf-8-sig", errors="replace").strip(" \t\r\n\0")
        return HttpResponse(response.status_code, {}, text)


class ControlPoint:
    """Many threads use it at once. It raises `CallError` or `TimeoutError`."""

    def __init__(self, kind: Kind) -> None:
        self._kind = kind
        self._client = httpx.Client(
            headers={"User-Agent": "tidegate UPnP/1.1", "Accept-Encoding": "identity"},
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=0),
            verify=False,  # It speaks no TLS, and this spares it the loading of certificates.
            trust_env=False,
        )
        self._devices: dict[str, tuple[tuple[str | None, str], UpnpDevice]] = {}
        self._parsing = threading.Lock()

    def describe(self, notice: Notice, deadline: float) -> dict[str, object]:
        """Return the plain elements of the device's description, the maker's own among them."""
        request = HttpRequest("GET", notice.location or "", {}, None)
        with _faults_explained():
            response = self._requester(notice, deadline).exchange(request, MAX_DESCRIPTION_BYTES)
            if response.status_code != httpx.codes.OK:
                raise UpnpResponseError(status=response.status_code)
            devices = ElementTree.fromstring(response.body or "").findall(".//{*}device")
        for device in devices:
            if device.findtext("{*}UDN", "").strip() == notice.udn:
                plain = [(each.tag, (each.text or "").strip()) for each in device if not len(each)]
                return {
                    tag.rpartition("}")[2]: text[:_LONGEST_ATTRIBUTE]
                    for tag, text in plain[:_MOST_ATTRIBUTES]
                } | {"host": notice.host}
        raise CallError("its description is another device's")

    def call(
        self, notice: Notice, method: str, arguments: Mapping[str, object], deadline: float
    ) -> dict[str, object]:
        requester = self._requester(notice, deadline)
        try:
            with _faults_explained():
                action = self._action(self._device(notice, requester), method)
                request = action.create_request(**_arguments_for(action, arguments))
                return self._outputs(action, requester.exchange(request, MAX_REPLY_BYTES))
        except CallError as error:
            if error.retry:
                self.forget(notice.udn)
            raise

    def forget(self, udn: str) -> None:
        self._devices.pop(udn, None)

    def close(self) -> None:
        self._client.close()

    def _requester(self, notice: Notice, deadline: float) -> _Requester:
        return _Requester(self._client, notice.host, deadline)

    def _device(self, notice: Notice, requester: _Requester) -> UpnpDevice:
        version, known = (notice.location, notice.boot), self._devices.get(notice.udn)
        if known and known[0] == version:
            return known[1]
        factory = UpnpFactory(requester, non_strict=True, on_post_receive_service_spec=_or_empty)
        root = asyncio.run(factory.async_create_device(notice.location or ""))
        for device in root.all_devices:
            if device.udn.strip() == notice.udn:
                self._devices[notice.udn] = version, device
                return device
        raise CallError("its description is another device's")

    def _action(self, device: UpnpDevice, method: str) -> UpnpAction:
        """Where services have actions of one name, that of the type in the URL wins."""
        services = sorted(device.all_services, key=lambda s: not self._kind.covers(s.service_type))
        for service in services:
            if found := spelling(method, service.actions):
                return service.actions[found]
        names = [name for service in services for name in service.actions]
        hint = did_you_mean(method, names) or f"it has {_quoted(', '.join(names)) or 'none'}"
        raise CallError(f"it has no action `{method}`; {hint}", retry=False)

    def _outputs(self, action: UpnpAction, response: HttpResponse) -> dict[str, object]:
        if response.status_code != httpx.codes.OK and "Fault" not in (response.body or ""):
            raise UpnpResponseError(status=response.status_code)
        with self._parsing:  # The library keeps each value on the action while it reads.
            values = action.parse_response(action.service.service_type, response)
        return {
            each.name: _as_in_json(values[each.name], each.related_state_variable.data_type)
            for each in action.out_arguments()
            if each.name in values
        }


def _or_empty(response: HttpResponse) -> HttpResponse:
    """A service with no description has no actions, and leaves the others usable."""
    is_there = response.status_code == httpx.codes.OK
    return response if is_there else replace(response, status_code=httpx.codes.OK, body="")


def _arguments_for(action: UpnpAction, given: Mapping[str, object]) -> dict[str, Any]:
    wanted = {each.name: each for each in action.in_arguments()}
    if sorted(map(str.casefold, wanted)) != sorted(map(str.casefold, given)):
        why = f"its `{action.name}` takes ({', '.join(wanted)}), not ({', '.join(given)})"
        raise CallError(why, retry=False)
    values = {}
    for name, argument in wanted.items():
        value = given[spelling(name, given) or name]
        type_ = argument.related_state_variable.data_type
        try:
            values[name] = argument.coerce_python(_as_text(value, type_))
        except (ValueError, UpnpError):
            raise CallError(f"the value of `{name}` is no UPnP {type_}", retry=False) from None
    return values


def _as_text(value: object, type_: str) -> str:
    text = str(int(value) if isinstance(value, bool) else value)
    if type_ == "boolean" and text.lower() not in ("0", "1", "true", "false", "yes", "no"):
        raise ValueError(text)
    if value is None or NOT_IN_XML.search(text):
        raise ValueError(text)
    return base64.b64decode(text, validate=True).hex() if type_ == "bin.hex" else text


def _as_in_json(value: object, type_: str) -> object:
    if type_ in ("bin.hex", "bin.base64"):
        data = (bytes.fromhex if type_ == "bin.hex" else base64.b64decode)(str(value))
        return base64.b64encode(data).decode()
    return value.isoformat() if hasattr(value, "isoformat") else value


@contextmanager
def _faults_explained() -> Iterator[None]:
    """The library takes much of what a device writes on trust, and fails in many ways."""
    try:
        yield
    except httpx.TimeoutException:
        raise TimeoutError from None
    except httpx.HTTPError as error:
        raise CallError(failure(error)) from None
    except UpnpActionError as fault:
        why = f"it answered with error {fault.error_code} ({_quoted(fault.error_desc)})"
        raise CallError(why, retry=False) from None
    except UpnpResponseError as error:
        raise CallError(f"the answer was {error.status}") from None
    except DefusedXmlException:
        raise CallError("its XML declares entities, which are not read", retry=False) from None
    except (CallError, TimeoutError):
        raise
    except Exception as error:
        raise CallError(f"its answer is not UPnP: {_quoted(error)}", retry=False) from None


def _quoted(words: object) -> str:
    """A device's own words go into logs, where they must not start a line or move the cursor."""
    return "".join(each if each.isprintable() else " " for each in str(words)[:200])
