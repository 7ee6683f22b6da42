"""Connecting and signing in, in the newest version that the broker speaks."""

import socket
import time
from pathlib import Path

import mqtt5
from mqtt5 import ConnAckReasonCode as Code
from mqtt5 import Packet

from tidegate.connectors import tls
from tidegate.connectors.failures import DeniedError
from tidegate.connectors.mqtt.packets import PACKET_IDS, Codec, in_words
from tidegate.connectors.mqtt.settings import Mqtt
from tidegate.connectors.mqtt.version5 import Version5
from tidegate.connectors.mqtt.wire import Wire
from tidegate.connectors.settings import seconds
from tidegate.frozen import frozen

_DENIALS = {
    "BAD_USER_NAME_OR_PASSWORD": "check `username` and `password`",
    "NOT_AUTHORIZED": "check `username` and `password`",
    "BANNED": "ask whoever runs the broker",
    "CLIENT_ID_NOT_VALID": "set `client_id` to one that it allows",
}
_NOT_NOW = (
    Code.SERVER_UNAVAILABLE,
    Code.SERVER_BUSY,
    Code.QUOTA_EXCEEDED,
    Code.CONNECTION_RATE_EXCEEDED,
)


@frozen
class Connection:
    wire: Wire
    terms: mqtt5.ConnAckPacket
    early: list[Packet]
    """What came along with the broker's answer."""

    def tend(self) -> None:
        self.wire.receive(0)

    def close(self) -> None:
        self.wire.say_goodbye()
        self.wire.close()


class Dialler:
    def __init__(self, settings: Mqtt, base: Path, timeout: float = 10) -> None:
        self._settings, self._address, self._timeout = settings, settings.address, timeout
        self._version = settings.version
        self._tls = tls.context_if_secure(settings, base)

    @property
    def speaks_5(self) -> bool:
        """Whether it is set to, or the broker has accepted that."""
        return self._version == "5"

    def connect(
        self, client_id: str, session_expiry: int = 0, receive_max: int = PACKET_IDS
    ) -> Connection:
        """With no `session_expiry`, the broker keeps nothing from before or for later."""
        username, password = self._settings.login
        hello = mqtt5.ConnectPacket(
            client_id,
            username=username,
            password=password.encode() if password else None,
            clean_start=not session_expiry,
            keep_alive=min(int(seconds(self._settings.keep_alive)), 65_535),
            session_expiry_interval=session_expiry,
            receive_max=receive_max,
        )
        try:
            return self._in_any_version(hello)
        except OSError as error:
            raise tls.denial(error, self._address.place) or error from None

    def _in_any_version(self, hello: mqtt5.ConnectPacket) -> Connection:
        if self._version != "3.1.1":
            stream = self._open()
            try:
                connection = self._sign_in(stream, Version5(), hello)
            except ConnectionError:
                # An older broker answers in its own words, or just hangs up.
                if self._version == "5":
                    raise
            else:
                # So does one that is restarting. On 3.1.1 its commands would have no expiry.
                self._version = "5"
                return connection
        from tidegate.connectors.mqtt.version311 import Version311

        return self._sign_in(self._open(), Version311(), hello)

    def _open(self) -> socket.socket:
        host = self._address.host
        stream = socket.create_connection((host, self._address.port), self._timeout)
        return self._tls.wrap_socket(stream, server_hostname=host) if self._tls else stream

    def _sign_in(
        self, stream: socket.socket, codec: Codec, hello: mqtt5.ConnectPacket
    ) -> Connection:
        wire, deadline = Wire(stream, codec, hello.keep_alive), time.monotonic() + self._timeout
        try:
            wire.send([hello])
            while not (packets := wire.receive(deadline - time.monotonic())):
                if time.monotonic() >= deadline:
                    raise TimeoutError("the broker does not answer")
            terms = self._accepted(packets[0], hello)
        except BaseException:
            wire.close()
            raise
        wire.keep_alive = terms.server_keep_alive or wire.keep_alive
        return Connection(wire, terms, packets[1:])

    def _accepted(self, answer: Packet, hello: mqtt5.ConnectPacket) -> mqtt5.ConnAckPacket:
        if not isinstance(answer, mqtt5.ConnAckPacket):
            raise ConnectionError("the answer is not MQTT")
        if answer.reason_code == Code.SUCCESS:
            return answer
        why = in_words(answer.reason_code, answer.reason_str)
        if hint := _DENIALS.get(answer.reason_code.name):
            who = f"the user `{hello.username}`" if hello.username else "a client with no password"
            raise DeniedError(f"the broker at {self._address.place} refused {who}: {why}", hint)
        if answer.reason_code in _NOT_NOW:
            raise OSError(f"the broker says: {why}")
        raise ConnectionError(f"the broker refused the connection: {why}")
