"""The settings that databases share."""

from typing import Literal, Self

from pydantic import Field, PrivateAttr, field_validator, model_validator

from tidegate.connectors.settings import Duration, InputSettings, OutputSettings, Seconds, seconds
from tidegate.formats.settings import Texts

_SHORTEST_POLL = 0.01


class TableInput(InputSettings):
    table: str | None = Field(
        None, min_length=1, description="The table. The default is the binding's name."
    )
    query: str | None = Field(None, min_length=1, description="A SELECT, in place of `table`.")
    rising: str | None = Field(
        None,
        min_length=1,
        description="A column that rises, by which new rows are found. Without it, all are read.",
    )
    poll: Duration = Field("5 s", description="How often to look for new rows, or for a change.")
    settle: Duration = Field(
        "10 s", description="How long after a row another may appear with a lower `rising`."
    )
    start: Literal["earliest", "latest"] = Field(
        "earliest", description="Where the first run begins. Later ones go on from the journal."
    )
    timeout: Seconds = Field("10 s", description="How long to wait before trying again.")

    @field_validator("poll")
    @classmethod
    def _leaves_a_pause(cls, poll: str) -> str:
        if seconds(poll) < _SHORTEST_POLL:
            raise ValueError("it must be at least 10 ms")
        return poll

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        if self.table and self.query:
            raise ValueError("give `table` or `query`, and not both")
        if not self.rising and (idle := self.model_fields_set & {"settle", "start"}):
            raise ValueError(f"`{min(idle)}` needs `rising`, the column by which to poll")
        return self

    @property
    def has_an_end(self) -> bool:
        return self.rising is None

    def called(self, name: str) -> Self:
        is_named = self.table or self.query
        return self if is_named else self.model_copy(update={"table": name.partition(".")[0]})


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
