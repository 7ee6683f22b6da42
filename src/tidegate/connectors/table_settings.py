"""The settings that the outputs to databases share."""

from typing import Self

from pydantic import Field, PrivateAttr

from tidegate.connectors.settings import OutputSettings, Seconds
from tidegate.formats.settings import Texts


class TableOutput(OutputSettings):
    table: str | None = Field(
        None, min_length=1, description="The table. The default is the output's name."
    )
    key: Texts = Field((), description="The columns by which a row replaces an earlier one.")
    timeout: Seconds = Field("10 s", description="How long to wait before trying again.")
    _of_changes: bool = PrivateAttr(False)

    @property
    def of_changes(self) -> bool:
        """Whether each row starts with an instant and an operation, and changes the table so."""
        return self._of_changes

    def for_changes(self, key: tuple[str, ...]) -> Self:
        settings = self.model_copy(update={"key": key})
        settings._of_changes = True
        return settings
