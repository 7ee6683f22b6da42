"""Files that grow, rotate or appear in a folder: any path or glob, with `follow = true`."""

from typing import Any, Literal

from pydantic import Field, model_validator

from tidegate.connectors.live import LiveConnector, Site, Source
from tidegate.connectors.settings import InputSettings
from tidegate.formats.settings import format_named_by


class FollowInput(InputSettings):
    follow: bool = Field(False, description="Go on reading what is added.")
    start_at: Literal["beginning", "end"] = Field(
        "beginning", description="Where the first run starts in the files that are there."
    )

    @model_validator(mode="before")
    @classmethod
    def _knows_line_protocol(cls, values: dict[str, Any]) -> dict[str, Any]:
        """A line of it would otherwise be taken for one bare value."""
        is_influx = format_named_by(str(values.get("url"))) == "influx"
        return {"format": "influx"} | values if is_influx else values


def _open_source(settings: FollowInput, site: Site) -> Source:
    from tidegate.connectors.follow.source import FollowSource

    return FollowSource(settings, site)


CONNECTOR = LiveConnector(
    input_settings=FollowInput, open_source=_open_source, input_promise="exactly once"
)
