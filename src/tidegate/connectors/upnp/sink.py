"""A device's commands as UPnP actions. Its instance's id is the UDN."""

import json
from collections.abc import Callable

from tidegate.connectors.live import Site, UnavailableError
from tidegate.connectors.messages import Parcel
from tidegate.connectors.services.calls import CallError
from tidegate.connectors.settings import seconds
from tidegate.connectors.singly import SinglySink
from tidegate.connectors.upnp.caller import UpnpCaller
from tidegate.connectors.upnp.settings import UpnpOutput
from tidegate.diagnostics import mistake
from tidegate.plan.types import Schema

_COMMAND = ("id", "action", "args")


class UpnpSink(SinglySink):
    def __init__(self, settings: UpnpOutput, schema: Schema, site: Site) -> None:
        super().__init__()
        if not all(name in schema for name in _COMMAND):
            message = f"`{site.name}`: `upnp://` takes a device's actions, and no other rows"
            hint = "bind it in [actions.DEVICE], and command the device from a rule"
            raise mistake("unsupported", message, hint=hint)
        self._caller, self._timeout = UpnpCaller(settings), seconds(settings.timeout)

    def close(self) -> None:
        self._caller.close()

    def _sender(self, parcel: Parcel) -> Callable[[int], str | None]:
        commands = parcel.rows.select(_COMMAND).rows()
        return lambda row: self._command(*commands[row])

    def _command(self, instance: str | None, action: str, args: str) -> str | None:
        try:
            self._caller.invoke(instance or "", action, json.loads(args), self._timeout)
        except TimeoutError:
            raise UnavailableError("the device did not answer in time") from None
        except CallError as error:
            if error.retry:
                raise UnavailableError(str(error)) from None
            return str(error)
        return None
