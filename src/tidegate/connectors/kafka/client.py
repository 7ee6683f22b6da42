"""librdkafka's configuration, and the meaning of its errors."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from confluent_kafka import KafkaError, KafkaException, Producer

from tidegate.connectors.failures import DeniedError
from tidegate.connectors.kafka.properties import properties_of
from tidegate.connectors.kafka.settings import Kafka
from tidegate.connectors.tls import TRUST_HINT
from tidegate.diagnostics import mistake

Client = TypeVar("Client")


class Clients:
    """Makes clients, and hears what goes wrong with their connections."""

    def __init__(self, settings: Kafka, base: Path) -> None:
        self._place, self._options = settings.address.place, settings.options
        self._user, _ = settings.login
        self._config: dict[str, Any] = {
            **properties_of(settings, base),
            "client.id": "tidegate",
            "socket.nagle.disable": True,
            "socket.keepalive.enable": True,
            "enable.metrics.push": False,
            "log_level": 0,
        }
        self.trouble: list[KafkaError] = []
        """What the newest client has reported while it was polled."""

    def check(self) -> None:
        """Raise for bad options now, with a client that has nowhere to connect to."""
        self.make(Producer, {"bootstrap.servers": ""})

    def make(self, kind: Callable[[dict[str, Any]], Client], config: dict[str, Any]) -> Client:
        options = {name: value.get_secret_value() for name, value in self._options.items()}
        self.trouble = []
        try:
            return kind({**self._config, **config, **options, "error_cb": self.trouble.append})
        except KafkaException as error:
            message = f"the Kafka client cannot start: {error.args[0].str()}"
            raise mistake(
                "bad-setting", message, hint="check `options` and the files of TLS"
            ) from None

    def raise_if_cut_off(self) -> None:
        """One broker of several may fail, and the client then mends that by itself."""
        reported = self.trouble[:]
        self.trouble.clear()
        for error in reported:
            if denial := self.denial(error):
                raise denial
        if any(error.code() == KafkaError._ALL_BROKERS_DOWN or error.fatal() for error in reported):
            # The count of brokers that are down varies, and each new text is a line in the log.
            causes = (e.str() for e in reported if e.code() != KafkaError._ALL_BROKERS_DOWN)
            raise ConnectionError(next(causes, "no broker can be reached"))

    def denial(self, error: KafkaError, topic: str = "") -> DeniedError | None:
        code, text = error.code(), error.str()
        if code in (KafkaError._AUTHENTICATION, KafkaError.SASL_AUTHENTICATION_FAILED):
            message = f"the broker at {self._place} refused the user `{self._user}`: {text}"
            return DeniedError(message, "check `username`, `password` and `sasl`")
        if code == KafkaError._SSL and "certificate" in text:
            return DeniedError(f"TLS with {self._place} failed: {text}", TRUST_HINT)
        if code == KafkaError.TOPIC_AUTHORIZATION_FAILED:
            message = f"the broker at {self._place} refused the topic `{topic}`: {text}"
            return DeniedError(message, "check what this user may read and write")
        return None
