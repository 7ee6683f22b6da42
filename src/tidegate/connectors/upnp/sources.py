"""The devices of a network as a changing table, or their readings as a stream."""

import errno
import json
import logging
import time
from abc import abstractmethod
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing

from tidegate.connectors.failures import DeniedError
from tidegate.connectors.live import Resume, Site
from tidegate.connectors.messages import Messages
from tidegate.connectors.receiving import ReconnectingSource
from tidegate.connectors.services.calls import CallError
from tidegate.connectors.services.roster import Roster
from tidegate.connectors.settings import seconds
from tidegate.connectors.upnp.control import ControlPoint
from tidegate.connectors.upnp.settings import UpnpInput
from tidegate.connectors.upnp.watch import Device, Watch

_READERS = 64

log = logging.getLogger("tidegate")


class _WatchingSource(ReconnectingSource):
    def __init__(self, settings: UpnpInput, site: Site) -> None:
        super().__init__(site, str(settings.network))
        self._settings, self._control = settings, ControlPoint(settings.kind)

    def close(self) -> None:
        super().close()
        self._control.close()

    @abstractmethod
    def _follow(self, watch: Watch) -> None: ...

    def _receive(self) -> None:
        try:
            watch = Watch(self._settings, self._site.name, self._control)
        except OSError as error:
            if error.errno != errno.EADDRNOTAVAIL:
                raise
            raise DeniedError(
                f"{self._settings.network.address} is not an address of this machine",
                "give this machine's own address on the network to search, not a device's",
            ) from None
        with closing(watch):
            self._inlet.connected()
            self._follow(watch)


class DeviceSource(_WatchingSource):
    """It goes on listening when there is no room, since only changes are put."""

    def _restore(self, resume: Resume) -> None:
        self._roster = Roster(self._site.name, resume)

    def _follow(self, watch: Watch) -> None:
        unheard, changed = self._roster.keys, set[str]()
        while not self._closing.is_set():
            changed |= watch.step()
            changed |= set(filter(watch.has_missed, unheard))
            unheard -= changed
            if not self._inlet.has_room():
                continue
            for udn in sorted(changed):
                if device := watch.devices.get(udn):
                    self._roster.present(udn, device.attributes)
                else:
                    self._roster.gone(udn)
            changed.clear()
            self._roster.tell(self._inlet)


class ReadingSource(_WatchingSource):
    """Each device is read on its own, so that a slow one delays no other."""

    def _follow(self, watch: Watch) -> None:
        period, due = seconds(self._settings.poll or ""), time.monotonic()
        readers = ThreadPoolExecutor(_READERS, f"input {self._site.name}")
        last: dict[str, Future[str | None]] = {}
        try:
            while not self._closing.is_set():
                watch.step(max(due - time.monotonic(), 0))
                if (now := time.monotonic()) < due:
                    continue
                due = max(due + period, now)
                last = {udn: last[udn] for udn in last.keys() & watch.devices.keys()}
                for udn, device in watch.devices.items() if self._inlet.has_room() else ():
                    if (before := last.get(udn)) is None or before.done():
                        complaint = before.result() if before else None
                        last[udn] = readers.submit(self._read, device, complaint)
        finally:
            readers.shutdown(wait=False, cancel_futures=True)

    def _read(self, device: Device, complaint: str | None) -> str | None:
        """Return why it failed. That is logged unless it is the last time's `complaint`."""
        notice, deadline = device.notice, time.monotonic() + seconds(self._settings.timeout)
        try:
            outputs = self._control.call(notice, self._settings.action or "", {}, deadline)
        except (CallError, TimeoutError) as error:
            why = str(error) or "it did not answer in time"
            if why != complaint and not self._closing.is_set():
                log.warning("`%s` cannot read %s: %s", self._site.name, notice.udn, why)
            return why
        if not self._closing.is_set():
            payload = json.dumps(device.attributes | outputs).encode()
            self._inlet.put(Messages([payload], [notice.udn]))
        return None
