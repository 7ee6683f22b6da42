"""A look at a file or a topic, which leaves no session behind."""

from collections.abc import Iterator, Sequence
from contextlib import closing

from tidegate.connectors import Chunk
from tidegate.connectors.messages import Messages
from tidegate.project.preview import Preview, preview, preview_messages
from tidegate.project.program import Binding
from tidegate.project.project import Project
from tidegate.runtime.clock import WallClock
from tidegate.runtime.launch import Launch


def sample(
    project: Project, url: str, rows: int, patience: float
) -> tuple[Preview, Sequence[Messages]]:
    """Return what the project's one input holds, and the messages heard if it is live."""
    with closing(Launch(project, patience)) as launch, launch.project.discreet():
        (binding,) = launch.project.compile().bindings
        if not binding.source.live:
            return preview(launch.project, binding, url, rows), ()
        heard = launch.samples[binding.stream]
        return preview_messages(binding, url, _decoded(binding, heard), rows), heard


def _decoded(binding: Binding, heard: Sequence[Messages]) -> Iterator[Chunk]:
    from tidegate.runtime.live.decoding import FeedDecoder

    decoder, now = FeedDecoder(binding, "UTC", binding.schema.names), WallClock().now()
    return (decoder.decode(each, now)[0] for each in heard)
