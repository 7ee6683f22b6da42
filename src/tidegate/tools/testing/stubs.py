"""What stands in for services in a test. No real one is ever called."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import Field

from tidegate.connectors.services.calls import CallError, ServiceSettings
from tidegate.connectors.settings import Duration
from tidegate.engines.embedded.exchange import Call, Replies, Reply
from tidegate.formats.durations import parse_duration
from tidegate.formats.json.values import member
from tidegate.formats.settings import Settings
from tidegate.plan.nodes import Plan
from tidegate.project.program import Program
from tidegate.runtime.services.attempts import result_text, signatures


class Stub(Settings):
    """Answers the calls that match. `service` may also name an interface or a device."""

    service: str | None = None
    method: str | None = None
    when: dict[str, Any] = Field(default_factory=dict)
    reply: Any = None
    error: str | None = None
    after: Duration = "0 s"

    def matches(self, call: Call) -> bool:
        arguments = json.loads(call.arguments)
        return (
            (self.service or call.service).casefold()
            in (call.service.casefold(), call.interface.casefold())
            and (self.method or call.method).casefold() == call.method.casefold()
            and all(member(arguments, name) == value for name, value in self.when.items())
        )


class Stubs:
    """The last stub that matches a call answers it, within the time-out of its real binding."""

    def __init__(self, program: Program, stubs: Sequence[Stub]) -> None:
        catalog = program.catalog
        nodes = [*catalog.streams.values(), *(each.node for each in program.destinations)]
        nodes += filter(None, [catalog.requests])
        self._stubs = stubs
        self._signatures = signatures(Plan({node.id: node for node in nodes}))
        self._directory = program.services

    def __call__(self, calls: Mapping[Call, str]) -> Replies:
        return {call: self._reply(call, relation) for call, relation in calls.items()}

    def _reply(self, call: Call, relation: str) -> Reply:
        stub = next((each for each in reversed(self._stubs) if each.matches(call)), None)
        if stub is None:
            return Reply(None, f"the test has no stub for it, with the arguments {call.arguments}")
        binding = self._directory.find(call.service, call.interface, relation)
        settings = binding.settings if binding else ServiceSettings.model_validate({})
        latency, timeout = parse_duration(stub.after), parse_duration(settings.timeout)
        if latency > timeout:
            attempts = 1 + settings.retries
            return Reply(None, f"timed out after {settings.timeout}", timeout * attempts)
        try:
            outputs = self._signatures[call.interface, call.method].outputs
            result = None if stub.error else result_text(stub.reply, outputs)
        except CallError as error:
            return Reply(None, str(error), latency)
        return Reply(result, stub.error, latency)
