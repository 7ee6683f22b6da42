"""One connection with one channel. Its caller turns pika's loop, so that waits can be batched."""

import ssl
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import pika
from pika import exceptions

from tidegate.connectors import tls
from tidegate.connectors.amqp.settings import Amqp
from tidegate.connectors.failures import DeniedError, OffendedError
from tidegate.connectors.settings import seconds

_ACCESS_REFUSED, _NOT_FOUND, _PRECONDITION_FAILED = 403, 404, 406
_GOODBYE_TIME = 1.0


class _AbsentError(ConnectionError):
    """The broker has closed the channel, for want of an exchange or a queue."""


class Link:
    """Any thread may `wake` it. A closed channel ends it, so that no delivery tag outlives one."""

    channel: Any
    blocked_for: str | None = None
    """Why the broker reads nothing for now, as when it is short of memory or disk."""

    def __init__(self, settings: Amqp, context: ssl.SSLContext | None, timeout: float = 10) -> None:
        self._settings, self._timeout = settings, timeout
        self._failure: BaseException | None = None
        address = settings.address
        user, password = settings.login
        self._user = user or "guest"
        parameters = pika.ConnectionParameters(
            address.host,
            address.port,
            settings.vhost,
            pika.PlainCredentials(self._user, (password or "") if user else "guest"),
            heartbeat=min(int(seconds(settings.keep_alive)), 65_535),
            ssl_options=pika.SSLOptions(context, address.host) if context else None,
            socket_timeout=timeout,
            stack_timeout=timeout,
            client_properties={"connection_name": "tidegate"},
        )
        self._connection: Any = pika.SelectConnection(
            parameters, on_open_error_callback=self._lost, on_close_callback=self._lost
        )
        self._connection.add_on_connection_blocked_callback(self._note_blocking)
        self._connection.add_on_connection_unblocked_callback(self._note_blocking)
        self._loop = self._connection.ioloop
        self._loop.activate_poller()
        try:
            self.wait(lambda: self._connection.is_open)
            self._open_channel()
        except BaseException:
            self.close()
            raise

    def turn(self, timeout: float) -> None:
        """Wait for traffic or a `wake`, and run the callbacks."""
        timer = self._loop.call_later(max(timeout, 0), lambda: None)
        self._loop.poll()
        self._loop.process_timeouts()
        self._loop.remove_timeout(timer)
        if self._failure is not None:
            raise self._explained(self._failure)

    def tend(self) -> None:
        self.turn(0)

    def wake(self) -> None:
        with suppress(OSError):
            self._loop.add_callback_threadsafe(lambda: None)

    def wait(self, done: Callable[[], object]) -> None:
        deadline = time.monotonic() + self._timeout
        while not done():
            if time.monotonic() > deadline:
                raise TimeoutError("the broker does not answer")
            self.turn(deadline - time.monotonic())

    def ask(self, request: str, *arguments: Any, **options: Any) -> Any:
        """Call a method of the channel, and return the broker's answer."""
        answers: list[Any] = []
        getattr(self.channel, request)(*arguments, callback=answers.append, **options)
        self.wait(lambda: answers)
        return answers[0].method

    def declare_exchange(self, name: str) -> None:
        self._declare("exchange_declare", name, exchange_type="topic")

    def declare_queue(self, name: str) -> None:
        self._declare("queue_declare", name)

    def close(self) -> None:
        deadline = time.monotonic() + _GOODBYE_TIME
        if not (self._connection.is_closed or self._connection.is_closing):
            self._connection.close()
        while not self._connection.is_closed and time.monotonic() < deadline:
            with suppress(OSError, DeniedError):
                self.turn(deadline - time.monotonic())
        self._loop.close()

    def _declare(self, request: str, name: str, **options: Any) -> None:
        """One that exists is taken as it is, whatever its kind."""
        try:
            self.ask(request, name, passive=True)
        except _AbsentError:
            self._failure = None
            self._open_channel()
            self.ask(request, name, durable=True, **options)

    def _open_channel(self) -> None:
        self.channel = self._connection.channel()
        self.channel.add_on_close_callback(self._lost)
        self.channel.add_on_cancel_callback(self._cancelled)
        self.wait(lambda: self.channel.is_open)

    def _lost(self, _what: object, reason: BaseException) -> None:
        self._failure = self._failure or reason

    def _note_blocking(self, _connection: object, frame: Any) -> None:
        self.blocked_for = getattr(frame.method, "reason", None)

    def _cancelled(self, _frame: object) -> None:
        self._lost(self, ConnectionError("the queue was deleted"))

    def _explained(self, failure: BaseException) -> DeniedError | OSError:
        place, cause = self._settings.address.place, _root_of(failure)
        broker = f"the broker at {place}"
        if isinstance(cause, exceptions.ProbableAuthenticationError) and "403" in str(cause):
            message = f"{broker} refused the user `{self._user}`"
            return DeniedError(message, "check `username` and `password`")
        if isinstance(cause, exceptions.ProbableAccessDeniedError) and "530" in str(cause):
            message = f"{broker} refused the virtual host `{self._settings.vhost}`"
            return DeniedError(message, "check `vhost`, and that this user may use it")
        if isinstance(cause, exceptions.ChannelClosedByBroker):
            if cause.reply_code == _ACCESS_REFUSED:
                hint = "check what this user may configure, read and write"
                return DeniedError(f"{broker} said: {cause.reply_text}", hint)
            if cause.reply_code == _PRECONDITION_FAILED and "message size" in cause.reply_text:
                return OffendedError(cause.reply_text)
            kind = _AbsentError if cause.reply_code == _NOT_FOUND else ConnectionError
            return kind(cause.reply_text)
        if isinstance(cause, OSError):
            return tls.denial(cause, place) or cause
        return ConnectionError(getattr(cause, "reply_text", None) or str(cause) or repr(cause))


def _root_of(error: BaseException) -> BaseException:
    """pika wraps what went wrong in the stages that it went through."""
    inner = (*getattr(error, "exceptions", ()), getattr(error, "exception", None), *error.args)
    return next((_root_of(each) for each in inner if isinstance(each, BaseException)), error)
