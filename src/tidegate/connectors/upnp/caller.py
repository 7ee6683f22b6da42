"""A service that is a UPnP device: each method is its action of that name."""

import time
from collections.abc import Mapping
from contextlib import closing

from tidegate.connectors.failures import describe
from tidegate.connectors.services.calls import CallError, Request
from tidegate.connectors.upnp.control import ControlPoint
from tidegate.connectors.upnp.settings import UpnpTarget
from tidegate.connectors.upnp.ssdp import ANSWER_TIME, UDN, Notice, Ssdp
from tidegate.connectors.upnp.watch import whereabouts


class UpnpCaller:
    """It searches for a device that no discovery of this process knows."""

    def __init__(self, settings: UpnpTarget) -> None:
        self._udn, self._network = settings.device, settings.network
        self._control = ControlPoint(settings.kind)
        self._found: dict[str, tuple[Notice, float]] = {}

    def call(self, request: Request) -> object:
        return self.invoke(request.service, request.method, request.arguments, request.timeout)

    def invoke(
        self, name: str, action: str, arguments: Mapping[str, object], timeout: float
    ) -> dict[str, object]:
        deadline, udn = time.monotonic() + timeout, self._udn or name
        if not UDN.fullmatch(udn):
            raise CallError("it is no UDN, such as uuid:...; name one with `device`", retry=False)
        notice = whereabouts(self._network, udn) or self._locate(udn, deadline)
        try:
            return self._control.call(notice, action, arguments, deadline)
        except (CallError, TimeoutError) as error:
            if getattr(error, "retry", True):
                self._found.pop(udn, None)
            raise

    def close(self) -> None:
        self._control.close()

    def _locate(self, udn: str, deadline: float) -> Notice:
        found = self._found.get(udn)
        if found is None or found[1] < time.monotonic():
            try:
                notice = self._search(udn, deadline)
            except OSError as error:
                raise CallError(describe(error, str(self._network))) from None
            found = self._found[udn] = notice, time.monotonic() + notice.max_age
        return found[0]

    def _search(self, udn: str, deadline: float) -> Notice:
        # It gives up a little early, so as to say why before the call is timed out.
        again, end = 0.0, min(deadline - 0.05, time.monotonic() + 3 * ANSWER_TIME)
        with closing(Ssdp(self._network, listening=False)) as ssdp:
            while (now := time.monotonic()) < end:
                if now >= again:
                    ssdp.search(udn)
                    again = now + ANSWER_TIME
                for notice in ssdp.receive(min(again, end) - now):
                    if notice.udn == udn and notice.location:
                        return notice
        raise CallError("no device of that name answers a search")
