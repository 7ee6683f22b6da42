"""Notifications, out: `notify:` and then an Apprise URL, for mail, chat and many more."""

import re

from pydantic import Field, field_validator

from tidegate.connectors.live import LiveConnector, Sink, Site, extra
from tidegate.connectors.settings import OutputSettings
from tidegate.plan.types import Schema


class NotifyOutput(OutputSettings):
    title: str | None = Field(None, description="A template. The default names the rule or output.")
    body: str | None = Field(None, description="A template. The default lists the values.")
    attach: str | None = Field(
        None, description="A BLOB to send as a file, such as `{photo}`. The body leaves it out."
    )

    @field_validator("attach")
    @classmethod
    def _is_one_value(cls, template: str | None) -> str | None:
        if template is not None and not re.fullmatch(r"\{[\w.]+\}", template):
            raise ValueError('name one value, in braces: attach = "{photo}"')
        return template

    @property
    def service_url(self) -> str:
        return re.sub(r"^notify:(//)?", "", self.url, flags=re.IGNORECASE)

    @field_validator("url")
    @classmethod
    def _is_not_xmpp(cls, url: str) -> str:
        if re.match("notify:/*xmpp", url, re.IGNORECASE):
            raise ValueError("XMPP has a connector of its own: start the URL with xmpp://")
        return url


def _open_sink(settings: NotifyOutput, schema: Schema, site: Site) -> Sink:
    with extra("notify"):
        from tidegate.connectors.notify.sink import NotifySink
    return NotifySink(settings, schema, site)


CONNECTOR = LiveConnector(
    output_settings=NotifyOutput,
    open_sink=_open_sink,
    sends_messages=False,
    output_promise="at least once",
)
