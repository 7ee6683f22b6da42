"""A live run's figures, for Prometheus."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict

from prometheus_client import CONTENT_TYPE_LATEST, PROCESS_COLLECTOR, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from tidegate.runtime.live.monitor import Sight

CONTENT_TYPE = CONTENT_TYPE_LATEST

_Samples = Iterable[tuple[Sequence[str], float | None]]


def exposition(sight: Sight) -> bytes:
    return generate_latest(_Figures(sight))


class _Figures(Collector):
    def __init__(self, sight: Sight) -> None:
        self._sight = sight

    def collect(self) -> Iterator[Metric]:
        health, report = self._sight.health, self._sight.report
        yield _gauge(
            "healthy", "Whether /health is content.", [], [([], not any(self._sight.problems))]
        )
        yield _counter(
            "journal_entries", "Messages and marks journalled.", [], [([], health.position)]
        )
        yield _counter(
            "input_rows",
            "Rows by fate. read = accepted + rejected + filtered + duplicate.",
            ["input", "fate"],
            (
                ([name, fate], n)
                for name, counts in report.inputs.items()
                for fate, n in asdict(counts).items()
            ),
        )
        inputs = [([each.name], each) for each in health.inputs]
        for name, text, value in (
            ("connected", "Whether it is connected.", "connected"),
            ("lag_seconds", "How far its time is behind the clock.", "lag"),
        ):
            yield _gauge(
                f"input_{name}", text, ["input"], ((at, getattr(i, value)) for at, i in inputs)
            )
        outputs, labels = (
            [([each.name, each.kind], each) for each in health.outputs],
            ["output", "kind"],
        )
        for name, text, value in (
            ("connected", "Whether its last delivery worked.", "connected"),
            ("lag_seconds", "How long its oldest row has waited.", "lag"),
            ("waiting_rows", "Rows in the outbox.", "waiting"),
        ):
            yield _gauge(
                f"output_{name}", text, labels, ((at, getattr(o, value)) for at, o in outputs)
            )
        yield _counter(
            "output_rows", "Rows delivered.", labels, ((at, o.delivered) for at, o in outputs)
        )
        yield _counter(
            "alarms", "Times that alarms entered a state.", ["state"], _by_label(report.alarms)
        )
        yield _gauge(
            "actions", "Actions by their latest status.", ["status"], _by_label(report.actions)
        )
        yield from PROCESS_COLLECTOR.collect()


def _by_label(counts: dict[str, int]) -> _Samples:
    return (([label], count) for label, count in counts.items())


def _gauge(name: str, text: str, labels: Sequence[str], samples: _Samples) -> Metric:
    return _filled(GaugeMetricFamily(f"tidegate_{name}", text, labels=labels), samples)


def _counter(name: str, text: str, labels: Sequence[str], samples: _Samples) -> Metric:
    return _filled(CounterMetricFamily(f"tidegate_{name}", text, labels=labels), samples)


def _filled(family: GaugeMetricFamily | CounterMetricFamily, samples: _Samples) -> Metric:
    for labels, value in samples:
        if value is not None:
            family.add_metric(labels, float(value))
    return family
