"""A message's file: uploaded to the server (XEP-0363), or else within the message (XEP-0231)."""

import hashlib
import logging
import ssl
from xml.etree.ElementTree import SubElement

import aiohttp
from slixmpp import JID, ClientXMPP, Message
from slixmpp.exceptions import XMPPError
from slixmpp.plugins.xep_0231 import BitsOfBinary

from tidegate.connectors.notify.attachments import Attachment

MOST_IN_BAND = 128 << 10
"""In base64, the stanza stays under the 256 KiB at which servers hang up."""
_UPLOAD_HEADERS = ("authorization", "cookie", "expires")
_XHTML = "{http://www.w3.org/1999/xhtml}"

log = logging.getLogger("tidegate")


class Uploads:
    def __init__(self, client: ClientXMPP, tls: ssl.SSLContext, timeout: float, name: str) -> None:
        self._client, self._tls, self._timeout, self._name = client, tls, timeout, name
        self._has_failed = False

    async def link_to(self, file: Attachment) -> str | None:
        """Return None if the server does not take it: an alert must not wait for its photo."""
        if self._has_failed:
            return None
        self._client.register_plugin("xep_0363")
        try:
            service = await self._client.plugin["xep_0363"].find_upload_service(
                timeout=self._timeout
            )
            return None if service is None else await self._upload(service["from"], file)
        except XMPPError as error:
            why = str(error.text or error.condition)
        except (aiohttp.ClientError, OSError, ValueError) as error:
            # Its text may quote the slot's URL, which is as good as a password.
            why, self._has_failed = type(error).__name__, True
        log.warning("`%s` could not upload %s: %s", self._name, file.name, why)
        return None

    async def _upload(self, service: JID, file: Attachment) -> str:
        answer = await self._client.plugin["xep_0363"].request_slot(
            service, file.name, len(file.data), file.media_type, timeout=self._timeout
        )
        slot = answer["http_upload_slot"]
        if not all(slot[way]["url"].startswith("https://") for way in ("put", "get")):
            raise XMPPError(text="the server's upload address has no TLS")
        given = {each["name"].lower(): each["value"] or "" for each in slot["put"]["headers"]}
        headers = {name: value for name, value in given.items() if name in _UPLOAD_HEADERS}
        async with (
            aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(self._timeout)) as session,
            session.put(
                slot["put"]["url"],
                data=file.data,
                headers=headers | {"content-type": file.media_type},
                ssl=self._tls,
                allow_redirects=False,
            ) as response,
        ):
            if response.status not in (200, 201):
                raise XMPPError(text=f"the answer was {response.status}")
        return str(slot["get"]["url"])


def link(message: Message, url: str) -> None:
    """Chat programs show the file in place if the text is only its address (XEP-0066)."""
    message["body"] = url
    SubElement(SubElement(message.xml, "{jabber:x:oob}x"), "{jabber:x:oob}url").text = url


def embed(message: Message, file: Attachment) -> None:
    if len(file.data) > MOST_IN_BAND:
        message["body"] = f"({file.name}, of {len(file.data):,} bytes, could not be attached)"
        return
    data = BitsOfBinary()
    data["cid"] = f"sha1+{hashlib.sha1(file.data).hexdigest()}@bob.xmpp.org"
    data["type"], data["data"] = file.media_type, file.data
    message["body"] = file.name
    page = SubElement(message.xml, "{http://jabber.org/protocol/xhtml-im}html")
    source = f"cid:{data['cid']}"
    SubElement(SubElement(page, f"{_XHTML}body"), f"{_XHTML}img", alt=file.name, src=source)
    message.append(data)
