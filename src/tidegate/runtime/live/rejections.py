"""Says in the log that rows are being rejected, since a live run's summary may be weeks away."""

import logging
import math
import time

from tidegate.runtime.report import Report

log = logging.getLogger("tidegate")

_QUIET_SECONDS = 600.0


class Rejections:
    def __init__(self, report: Report) -> None:
        """What is in `report` already was an earlier run's to tell."""
        self._counts = {name: each.rejected for name, each in report.inputs.items()}
        self._causes = set(report.causes)
        self._told: dict[str, float] = {}

    def tell(self, report: Report) -> None:
        now = time.monotonic()
        for name, counts in report.inputs.items():
            more = counts.rejected - self._counts.get(name, 0)
            if more > 0 and now - self._told.get(name, -math.inf) >= _QUIET_SECONDS:
                self._counts[name], self._told[name] = counts.rejected, now
                own = [c for c in report.causes if (c.stream, c.input) == ("rejected", name)]
                cause = next((each for each in own if each not in self._causes), None)
                self._causes.update(own)
                why = f"the first is {cause}" if cause else "see the stream `rejected`"
                log.warning("%s: %d rejected; %s", name, more, why)
