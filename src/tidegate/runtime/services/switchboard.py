"""Makes many calls at once, within each service's bound, with time-outs and retries."""

import time
from collections import Counter, deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from threading import Condition, Event, Thread

from tidegate.connectors.services.calls import CallError
from tidegate.diagnostics import TidegateError
from tidegate.engines.embedded.exchange import Call, Replies, Reply
from tidegate.plan.windows import SECOND
from tidegate.project.service_directory import ServiceBinding
from tidegate.project.settings.secrets import Secrets
from tidegate.runtime.services.attempts import Callers

MAX_CALLS_AT_ONCE = 512
GIVEN_UP_AFTER = 12
"""When so many calls in a row have timed out, those that wait for that service fail at once."""
MAX_STUCK = 64
"""How many attempts on one service may still be running after their time-out."""
MAX_STUCK_IN_TABLE = 1024
"""The same for all the services of one binding. Each attempt keeps a thread."""
_FIRST_PAUSE = 0.1
_LONGEST_PAUSE = 2.0
_GLANCE = 0.01
_REASON_WIDTH = 500


@dataclass(eq=False)
class _Line:
    """The calls to one service."""

    service: str
    waiting: deque["_Attempt"] = field(default_factory=deque)
    active: int = 0
    stuck: int = 0
    time_outs: int = 0


@dataclass(eq=False)
class _Attempt:
    call: Call
    binding: ServiceBinding
    line: _Line
    number: int = 0
    started: float = 0
    """When the call's first attempt did."""

    @property
    def pause(self) -> float:
        return min(_FIRST_PAUSE * 2.0 ** (self.number - 1), _LONGEST_PAUSE) if self.number else 0


class Switchboard:
    """Its threads are daemons, so that a call which never returns cannot keep a run from ending."""

    def __init__(
        self, callers: Callers, secrets: Secrets, wake: Callable[[], None] = lambda: None
    ) -> None:
        """`wake` is called, from any thread, when there is a reply to take."""
        self._callers, self._secrets, self._wake = callers, secrets, wake
        self._changed = Condition()
        self._lines: dict[str, _Line] = {}
        self._due: dict[_Line, None] = {}
        """The lines that may have a call to start, in turn."""
        self._deadlines: dict[_Attempt, float] = {}
        self._replies: dict[Call, Reply] = {}
        self._stuck = Counter[str]()
        """By the name of the binding."""
        self._watching = False
        self._closed = Event()

    def place(self, calls: Mapping[Call, str]) -> None:
        bindings: dict[tuple[str, str, str], ServiceBinding] = {}
        with self._changed:
            for call, relation in calls.items():
                try:
                    if (key := (call.service, call.interface, relation)) not in bindings:
                        bindings[key] = self._callers.binding(call, relation)
                except CallError as error:
                    self._reply(call, Reply(None, str(error)))
                    continue
                name = call.service.casefold()
                line = self._lines.setdefault(name, _Line(name))
                line.waiting.append(_Attempt(call, bindings[key], line))
                self._due[line] = None
            self._start_all()

    def take(self, wait: float = 0) -> dict[Call, Reply]:
        """Return the replies that have come, after waiting some seconds for the first."""
        with self._changed:
            self._changed.wait_for(lambda: self._replies, wait)
            replies, self._replies = self._replies, {}
        return replies

    def answer(self, calls: Mapping[Call, str]) -> Replies:
        self.place(calls)
        with self._changed:
            while self._deadlines:
                self._changed.wait(1)
        replies = self.take()
        return {call: replies[call] for call in calls}

    def close(self) -> None:
        self._closed.set()
        self._callers.close()

    def _start_all(self) -> None:
        while attempt := self._next():
            Thread(target=self._work, args=[attempt], name="tidegate-call", daemon=True).start()
        if self._deadlines and not self._watching:
            self._watching = True
            Thread(target=self._watch, name="tidegate-time-outs", daemon=True).start()

    def _next(self) -> _Attempt | None:
        while self._due and len(self._deadlines) < MAX_CALLS_AT_ONCE and not self._closed.is_set():
            line = next(iter(self._due))
            del self._due[line]
            if line.stuck >= MAX_STUCK:
                self._give_up(line, f"{MAX_STUCK} of its earlier calls have not returned")
            if line.waiting and self._stuck[line.waiting[0].binding.name] >= MAX_STUCK_IN_TABLE:
                reason = f"{MAX_STUCK_IN_TABLE:,} calls to services of its kind have not returned"
                self._give_up(line, reason)
            if line.waiting and line.active < line.waiting[0].binding.settings.concurrency:
                attempt, now = line.waiting.popleft(), time.monotonic()
                attempt.started = attempt.started or now
                self._deadlines[attempt] = now + attempt.pause + attempt.binding.timeout
                line.active += 1
                self._due[line] = None
                return attempt
            if not (line.waiting or line.active or line.stuck or line.time_outs):
                self._lines.pop(line.service, None)
        return None

    def _work(self, attempt: _Attempt | None) -> None:
        while attempt and not (attempt.pause and self._closed.wait(attempt.pause)):
            outcome = self._outcome(attempt)
            with self._changed:
                if attempt in self._deadlines:
                    self._end(attempt, outcome)
                else:
                    attempt.line.stuck -= 1
                    self._stuck[attempt.binding.name] -= 1
                attempt = self._next()
                self._start_all()

    def _outcome(self, attempt: _Attempt) -> str | Exception:
        try:
            return self._callers.attempt(attempt.call, attempt.binding)
        except (CallError, TimeoutError) as error:
            return error
        except TidegateError as error:
            return CallError(error.diagnostics[0].message, retry=False)
        except Exception as error:
            return CallError(f"{type(error).__name__}: {error}")

    def _watch(self) -> None:
        while not self._closed.wait(_GLANCE):
            with self._changed:
                now = time.monotonic()
                for attempt in [each for each, end in self._deadlines.items() if end <= now]:
                    attempt.line.stuck += 1
                    self._stuck[attempt.binding.name] += 1
                    self._end(attempt, TimeoutError())
                self._start_all()
                if not self._deadlines:
                    self._watching = False
                    self._changed.notify_all()
                    return

    def _end(self, attempt: _Attempt, outcome: str | Exception) -> None:
        line, settings, number = attempt.line, attempt.binding.settings, attempt.number + 1
        del self._deadlines[attempt]
        line.active -= 1
        self._due[line] = None
        can_mend = isinstance(outcome, Exception) and getattr(outcome, "retry", True)
        if can_mend and number <= settings.retries:
            line.waiting.appendleft(replace(attempt, number=number))
            return
        latency = int((time.monotonic() - attempt.started) * SECOND)
        timed_out = isinstance(outcome, TimeoutError)
        line.time_outs = line.time_outs + 1 if timed_out else 0
        if isinstance(outcome, str):
            self._reply(attempt.call, Reply(outcome, None, latency))
            return
        reason = f"timed out after {settings.timeout}" if timed_out else str(outcome)
        reason = self._secrets.hidden(reason)[:_REASON_WIDTH].encode(errors="replace").decode()
        tries = f", in each of {number} attempts" if number > 1 else ""
        self._reply(attempt.call, Reply(None, reason + tries, latency))
        if line.time_outs >= GIVEN_UP_AFTER:
            self._give_up(line, f"its last {GIVEN_UP_AFTER} calls timed out")

    def _give_up(self, line: _Line, reason: str) -> None:
        while line.waiting:
            self._reply(line.waiting.popleft().call, Reply(None, f"not called, as {reason}"))

    def _reply(self, call: Call, reply: Reply) -> None:
        self._replies[call] = reply
        self._changed.notify_all()
        self._wake()
