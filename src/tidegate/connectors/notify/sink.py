"""Sends each row as one notification, always as plain text."""

import logging
from collections.abc import Callable

import apprise
from apprise.attachment.memory import AttachMemory

from tidegate.connectors.live import Site, UnavailableError
from tidegate.connectors.messages import Parcel
from tidegate.connectors.notify import NotifyOutput
from tidegate.connectors.notify.refusals import refusal_in
from tidegate.connectors.notify.wording import Wording
from tidegate.connectors.singly import SinglySink
from tidegate.diagnostics import mistake
from tidegate.plan.types import Schema

# Its messages can quote a URL, and with it a token.
logging.getLogger("apprise").propagate = False
logging.getLogger("apprise").setLevel(logging.DEBUG)  # A mail server's answer is at this level.


class NotifySink(SinglySink):
    def __init__(self, settings: NotifyOutput, schema: Schema, site: Site) -> None:
        super().__init__()
        self._wording = Wording(settings, schema, site)
        url = settings.service_url
        self._service = url.partition(":")[0]
        self._apprise = apprise.Apprise(asset=apprise.AppriseAsset(async_mode=False))
        if not self._apprise.add([url]):
            raise mistake(
                "bad-setting",
                f"`{site.name}` has no URL that Apprise can use after `notify:`",
                hint='write it as in "notify:mailtos://USER:${PASSWORD}@example.com"',
            )
        # A service refuses a text that is too long.
        for service in self._apprise:
            if service.overflow_mode == apprise.OverflowMode.UPSTREAM:
                service.overflow_mode = apprise.OverflowMode.SPLIT

    def close(self) -> None:
        self._apprise.clear()

    def _sender(self, parcel: Parcel) -> Callable[[int], str | None]:
        texts, files = self._wording.of(parcel.rows), self._wording.attachments.of(parcel.rows)

        def send(row: int) -> str | None:
            title, body = texts[row]
            body = body if body.strip() else title or "(empty)"
            file = files[row]
            attach = AttachMemory(file.data, file.name, file.media_type) if file else None
            text, level = apprise.NotifyFormat.TEXT, logging.DEBUG
            with self._apprise.notify(
                body, title, body_format=text, attach=attach, log_level=level
            ) as result:
                if result:
                    return None
                if refusal := refusal_in(result):
                    return f"the service `{self._service}` {refusal}"
            raise UnavailableError(f"the service `{self._service}` did not take the message")

        return send
