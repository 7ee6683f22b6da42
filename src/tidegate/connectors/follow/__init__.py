"""Files that grow, rotate or appear in a folder: any path or glob, with `follow = true`."""

from typing import Literal

from pydantic import Field

from tidegate.connectors.live import LiveConnector, Site, Source
from tidegate.connectors.settings import InputSettings


class FollowInput(InputSettings):
    follow: bool = Field(False, description="Go on reading what is added.")
    start_at: Literal["beginning", "end"] = Field(
        "beginning", description="Where the first run starts in the files that are there."
    )


def _open_source(settings: FollowInput, site: Site) -> Source:
    from tidegate.connectors.follow.source import FollowSource

    return FollowSource(settings, site)


CONNECTOR = LiveConnector(
    input_settings=FollowInput, open_source=_open_source, input_promise="exactly once"
)
