"""Answers the calls of `tidegate simulate`, which must reach nothing real."""

from collections.abc import Mapping

from tidegate.connectors.sim import SimService
from tidegate.connectors.sim.replies import SimCaller
from tidegate.engines.embedded.exchange import Call, Replies, Reply
from tidegate.plan.nodes import Plan
from tidegate.project.service_directory import ServiceDirectory
from tidegate.runtime.services.attempts import request_for, result_text, signatures


class MadeUp:
    """Every service is simulated, with the signals of its binding if that is `sim://`."""

    def __init__(self, plan: Plan, directory: ServiceDirectory) -> None:
        self._signatures, self._zone, self._directory = signatures(plan), plan.zone, directory

    def __call__(self, calls: Mapping[Call, str]) -> Replies:
        return {call: self._reply(call, relation) for call, relation in calls.items()}

    def _reply(self, call: Call, relation: str) -> Reply:
        binding = self._directory.find(call.service, call.interface, relation)
        settings = binding.settings if binding else None
        caller = SimCaller(settings.signals if isinstance(settings, SimService) else {}, self._zone)
        method = self._signatures[call.interface, call.method]
        return Reply(result_text(caller.call(request_for(call, method, 0)), method.outputs))
