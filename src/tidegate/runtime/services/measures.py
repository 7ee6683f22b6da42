"""What a run has measured of its calls, for its report and for `explain`."""

from collections.abc import Iterator
from typing import Any

from tidegate.engines.embedded import Engine
from tidegate.engines.embedded.exchange import Usage
from tidegate.engines.embedded.steps.services.invoke import InvokeStep
from tidegate.optimizer.explain.sql import sql
from tidegate.plan.windows import SECOND

REORDERED = "reordered"
"""The mark after which a step makes its checks in another order."""


def measures(engine: Engine) -> dict[str, Any]:
    """Latencies are in seconds. A plan that makes no call has none."""
    if not (steps := engine.invocations):
        return {}
    exchange = engine.exchange
    called = {str(call.method): Usage() for step in steps for call in step.node.calls}
    return {
        "methods": {name: _usage(each) for name, each in (called | exchange.methods).items()},
        "services": {name: _usage(each) for name, each in sorted(exchange.services.items())},
        "checks": [
            {"switches": step.order.switches, "order": conditions}
            for step in steps
            if (conditions := list(_conditions(step)))
        ],
    }


def _usage(usage: Usage) -> dict[str, float]:
    return vars(usage) | {"latency": round(usage.latency / SECOND, 6)}


def _conditions(step: InvokeStep) -> Iterator[dict[str, Any]]:
    for number in step.order.order:
        if (check := step.node.checks[number]).condition is not None:
            yield {
                "condition": sql(check.condition),
                "calls": [str(call.method) for call in check.calls],
                "selectivity": step.order.selectivity(number),
            }
