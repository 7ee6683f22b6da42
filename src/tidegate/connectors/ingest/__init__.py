"""`ingest://`: an input whose messages are posted to `tidegate serve`."""

from tidegate.connectors.live import Inlet, LiveConnector, Resume
from tidegate.connectors.settings import InputSettings

URL = "ingest://"


class _Open:
    """The server puts the messages in the run's inlet itself."""

    def start(self, inlet: Inlet, resume: Resume) -> None:
        inlet.connected()

    def close(self) -> None:
        """It holds nothing."""


CONNECTOR = LiveConnector(
    input_settings=InputSettings,
    open_source=lambda settings, site: _Open(),
    input_promise="at least once",
)
