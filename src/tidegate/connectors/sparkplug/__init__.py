"""Sparkplug B over MQTT, in."""

from tidegate.connectors.live import LiveConnector, Site, Source, extra
from tidegate.connectors.sparkplug.settings import SparkplugInput


def _open_source(settings: SparkplugInput, site: Site) -> Source:
    with extra("sparkplug"):
        from tidegate.connectors.sparkplug.source import SparkplugSource
    return SparkplugSource(settings, site)


CONNECTOR = LiveConnector(
    input_settings=SparkplugInput, open_source=_open_source, input_promise="at most once"
)
