"""The settings that the outputs to databases share."""

from pydantic import Field

from tidegate.connectors.settings import OutputSettings, Seconds
from tidegate.formats.settings import Texts


class TableOutput(OutputSettings):
    table: str | None = Field(
        None, min_length=1, description="The table. The default is the output's name."
    )
    key: Texts = Field((), description="The columns by which a row replaces an earlier one.")
    timeout: Seconds = Field("10 s", description="How long to wait before trying again.")
